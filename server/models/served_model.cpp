#include "server/models/served_model.h"

#include <cstring>
#include <limits>
#include <set>

#include "server/models/model_folder.h"
#include "server/protocol/datatypes.h"
#include "session/maps.h"
#include "vm/program/find_output.h"

namespace pliant::server {
namespace {

using Sizes = google::protobuf::RepeatedField<int64_t>;

void expect_carried(std::span<const Port> ports, std::string_view kind) {
  for (const Port& port : ports)
    if (port.is_sequence || datatype_of(port.dtype).empty())
      throw Error(ErrorCode::unsupported, "{} {:?} is {}, which the protocol cannot carry", kind, port.name,
                  describe_type(port));
}

wire::DataType data_type_of(DType dtype) {
  wire::DataType type = wire::TYPE_STRING;  // The only one whose name is not that of its datatype.
  return wire::DataType_Parse(fmt::format("TYPE_{}", datatype_of(dtype)), &type) ? type : wire::TYPE_STRING;
}

void expect_data_type(wire::DataType given, const Port& port) {
  if (given != wire::TYPE_INVALID && given != data_type_of(port.dtype))
    throw Error(ErrorCode::model, "data_type: expected the model's {}, found {}",
                wire::DataType_Name(data_type_of(port.dtype)), wire::DataType_Name(given));
}

std::vector<int64_t> full_shape(const Sizes& sizes, const wire::ModelConfig& config) {
  std::vector<int64_t> shape(config.max_batch_size() > 0 ? 1 : 0, -1);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return shape;
}

template <typename Entry>
PortForm form_in(const Entry& entry, const wire::ModelConfig& config) {
  return {full_shape(entry.dims(), config),
          full_shape(entry.has_reshape() ? entry.reshape().shape() : entry.dims(), config)};
}

std::vector<Extent> extents_of(std::span<const int64_t> sizes) {
  std::vector<Extent> extents;
  for (const int64_t size : sizes) extents.push_back({.size = size});
  return extents;
}

// Fills in what the entry of an input or an output leaves out, and gives `port` the shape that clients see. Gives no
// form if the entry adds nothing to the model's own shape.
template <typename Entry>
std::optional<PortForm> apply_entry(Entry& entry, Port& port, const wire::ModelConfig& config) {
  expect_data_type(entry.data_type(), port);
  entry.set_data_type(data_type_of(port.dtype));
  if (entry.dims().empty() && !entry.has_reshape()) {
    const std::vector<int64_t> sizes = sizes_of(port);
    const bool has_batch_axis = config.max_batch_size() > 0 && port.shape;
    if (has_batch_axis && sizes.empty())
      throw Error(ErrorCode::model, "max_batch_size needs a batch axis, but the model has {}", describe_type(port));
    entry.mutable_dims()->Add(sizes.begin() + (has_batch_axis ? 1 : 0), sizes.end());
    return std::nullopt;
  }
  PortForm form = form_in(entry, config);
  form.check(port);
  port.shape = extents_of(form.outer);
  return form;
}

// Calls `apply` for each entry, and names the entry in its errors.
template <typename Entries, typename Name, typename Apply>
void for_each_entry(Entries& entries, std::string_view noun, Name name_of, Apply apply) {
  std::set<std::string> seen;
  for (auto& entry : entries) {
    const std::string& name = std::invoke(name_of, entry);
    try {
      if (!seen.insert(name).second) throw Error(ErrorCode::model, "it is listed twice");
      apply(entry);
    } catch (const Error& error) {
      throw error.within(fmt::format("config.pbtxt: {} {:?}", noun, name));
    }
  }
}

}  // namespace

ServedModel::ServedModel(std::string name, int64_t version, std::shared_ptr<const Executable> executable,
                         ContextOptions options, const ModelFiles& files)
    : name_(std::move(name)),
      version_(version),
      config_(std::make_unique<wire::ModelConfig>(files.config)),
      max_batch_size_(config_->max_batch_size()),
      runner_(std::move(executable), std::move(options)) {
  if (!runner_.executable()->program().functions[0].states.empty()) blank_.emplace(runner_.executable());
  configure_outputs(files);
  configure_inputs();
  configure_state();
  config_->set_name(name_);
  if (config_->platform().empty() && config_->backend().empty()) {
    config_->set_platform("pliant_executable");
    config_->set_backend("pliant");
  }
  if (!config_->has_version_policy()) config_->mutable_version_policy()->mutable_latest()->set_num_versions(1);
}

ServedModel::~ServedModel() = default;

void ServedModel::configure_inputs() {
  inputs_ = with_maps_apart(own_inputs());
  expect_carried(inputs_, "input");
  input_forms_.resize(inputs_.size());
  for (const Port& port : inputs_)
    if (std::ranges::find(config_->input(), port.name, &wire::Input::name) == config_->input().end())
      config_->add_input()->set_name(port.name);
  for_each_entry(*config_->mutable_input(), "input", &wire::Input::name, [&](wire::Input& entry) {
    const size_t position = find_input(inputs_, entry.name());
    Port& port = inputs_[position];
    const bool is_optional = port.is_optional || port.default_value;
    if (entry.optional() && !is_optional) throw Error(ErrorCode::model, "it is optional, but the model needs it");
    entry.set_optional(is_optional);
    input_forms_[position] = apply_entry(entry, port, *config_);
  });
}

// If the configuration lists outputs, only those are served.
void ServedModel::configure_outputs(const ModelFiles& files) {
  const std::vector<Port> all = with_maps_apart(own_outputs());
  const bool lists_ports = !config_->input().empty() || !config_->output().empty();
  if (config_->output().empty())
    for (const Port& port : all)
      if (std::ranges::find(config_->output(), port.name, &wire::Output::name) == config_->output().end())
        config_->add_output()->set_name(port.name);
  for_each_entry(*config_->mutable_output(), "output", &wire::Output::name, [&](wire::Output& entry) {
    Output& output = output_details_.emplace_back(find_output(all, entry.name()));
    Port& port = outputs_.emplace_back(all[output.position]);
    // Without a word on its ports, Triton too takes a first size that varies for the batch.
    output.has_batch_axis =
        has_batch_axis() || (!lists_ports && port.shape && port.shape->size() > 1 && !port.shape->front().is_fixed());
    if (auto form = apply_entry(entry, port, *config_); entry.has_reshape()) output.reshape = std::move(form);
    if (const auto labels = files.labels.find(entry.name()); labels != files.labels.end())
      output.labels = labels->second;
  });
  expect_carried(outputs_, "output");
}

void ServedModel::configure_state() {
  if (!blank_) return;
  // Clients tell by this section that a model takes sequences.
  if (!config_->has_dynamic_batching()) config_->mutable_sequence_batching();
  const std::vector<Port>& ports = runner_.executable()->inputs();
  for_each_entry(config_->sequence_batching().state(), "state", &wire::State::input_name,
                 [&](const wire::State& state) {
                   const Port& port = ports[find_input(ports, state.input_name())];
                   expect_data_type(state.data_type(), port);
                   if (const auto shape = full_shape(state.dims(), *config_); !state.dims().empty())
                     PortForm{shape, shape}.check(port);
                   if (state.initial_state().empty()) return;

                   const wire::InitialState& initial = state.initial_state(0);
                   if (state.initial_state_size() > 1 || !initial.zero_data())
                     throw Error(ErrorCode::model, "expected one initial_state, with zero_data");
                   expect_data_type(initial.data_type(), port);
                   std::vector<int64_t> shape = full_shape(initial.dims(), *config_);
                   if (has_batch_axis()) shape[0] = 1;  // A request of a sequence is one item.
                   const Tensor zeros = Tensor::allocate(port.dtype, shape);
                   if (port.dtype != DType::string && zeros.size() > 0) std::memset(zeros.data(), 0, zeros.byte_size());
                   blank_->start_from(port.name, zeros);
                 });
}

Tensor ServedModel::take_input(size_t position, const Tensor& tensor) const {
  try {
    if (has_batch_axis() && tensor.rank() > 0 && tensor.shape()[0] > max_batch_size_)
      throw Error(ErrorCode::input, "expected a batch of at most {} (max_batch_size), found {}", max_batch_size_,
                  tensor.shape()[0]);
    return input_forms_[position] ? input_forms_[position]->inwards(tensor) : tensor;
  } catch (const Error& error) {
    throw error.within(fmt::format("input {:?}", inputs_[position].name));
  }
}

std::optional<double> ServedModel::idle_seconds() const {
  constexpr double kLongest = 1e6;  // As for --stream-idle.
  const uint64_t microseconds = config_->sequence_batching().max_sequence_idle_microseconds();
  return microseconds ? std::optional(std::min(static_cast<double>(microseconds) / 1e6, kLongest)) : std::nullopt;
}

uint64_t ServedModel::priority_for(uint64_t requested) const {
  const wire::DynamicBatching& batching = config_->dynamic_batching();
  if (requested > 0 && (batching.priority_levels() == 0 || requested <= batching.priority_levels())) return requested;
  return batching.default_priority_level() ? batching.default_priority_level() : std::numeric_limits<uint64_t>::max();
}

InputShapes configured_shapes(const wire::ModelConfig& config) {
  InputShapes shapes;
  for (const wire::Input& input : config.input())
    if (!input.dims().empty()) shapes[input.name()] = {extents_of(form_in(input, config).inner)};
  for (const wire::State& state : config.sequence_batching().state())
    if (!state.dims().empty()) shapes[state.input_name()] = {extents_of(full_shape(state.dims(), config))};
  return shapes;
}

}  // namespace pliant::server
