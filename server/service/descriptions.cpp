#include "server/service/descriptions.h"

#include "server/core/json_text.h"
#include "server/protocol/datatypes.h"

namespace pliant::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr const char* kExtensions[] = {"binary_tensor_data", "classification",      "model_configuration",
                                       "model_repository",   "parameters",          "schedule_policy",
                                       "sequence",           "sequence(string_id)", "statistics"};

void describe_port(const Port& port, wire::ModelMetadata::Port& entry) {
  entry.set_name(as_utf8(port.name));
  entry.set_datatype(datatype_of(port.dtype));
  for (const int64_t size : sizes_of(port)) entry.add_shape(size);
}

void add_time(wire::Statistics::Time* total, int64_t count, Clock::duration time) {
  total->set_count(total->count() + count);
  total->set_ns(total->ns() + std::chrono::nanoseconds(time).count());
}

void describe_usage(ServedModel& model, wire::Statistics::OfModel& entry) {
  const Usage::Totals totals = model.usage().totals();
  entry.set_name(model.name());
  entry.set_version(fmt::to_string(model.version()));
  entry.set_inference_count(totals.items);
  if (totals.latest) {
    const auto time = std::chrono::system_clock::now() - (Clock::now() - *totals.latest);
    entry.set_last_inference(std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count());
  }

  wire::Statistics::OfRequests& requests = *entry.mutable_inference_stats();
  // Clients expect every part, even if it is zero.
  for (int i = 0; i < wire::Statistics::OfRequests::descriptor()->field_count(); ++i)
    wire::Statistics::OfRequests::GetReflection()->MutableMessage(&requests,
                                                                  wire::Statistics::OfRequests::descriptor()->field(i));
  add_time(requests.mutable_fail(), totals.failures, totals.failure_time);
  for (const auto& [company, sum] : totals.successes) {
    const auto& [input, queue, run, output] = sum.time;
    add_time(requests.mutable_success(), sum.requests, input + queue + run + output);
    add_time(requests.mutable_queue(), sum.requests, queue);
    add_time(requests.mutable_compute_input(), sum.requests, input);
    add_time(requests.mutable_compute_infer(), sum.requests, run);
    add_time(requests.mutable_compute_output(), sum.requests, output);

    const auto size = static_cast<int64_t>(company);
    const int64_t executions = (sum.requests + size - 1) / size;
    wire::Statistics::OfBatches& batches = *entry.add_batch_stats();
    batches.set_batch_size(size);
    add_time(batches.mutable_compute_input(), executions, input);
    add_time(batches.mutable_compute_infer(), executions, run / size);  // They ran at the same time.
    add_time(batches.mutable_compute_output(), executions, output);
    entry.set_execution_count(entry.execution_count() + executions);
  }
}

// Of a repeated field, the element at `index`.
std::string value_as_json(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& in = *message.GetReflection();
#define PLIANT_VALUE(Type) \
  (field->is_repeated() ? in.GetRepeated##Type(message, field, index) : in.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL: return fmt::to_string(PLIANT_VALUE(Bool));
    case FieldDescriptor::CPPTYPE_INT32: return fmt::to_string(PLIANT_VALUE(Int32));
    case FieldDescriptor::CPPTYPE_INT64: return fmt::to_string(PLIANT_VALUE(Int64));
    case FieldDescriptor::CPPTYPE_UINT32: return fmt::to_string(PLIANT_VALUE(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64: return fmt::to_string(PLIANT_VALUE(UInt64));
    case FieldDescriptor::CPPTYPE_STRING: return json_string(PLIANT_VALUE(String));
    case FieldDescriptor::CPPTYPE_ENUM: return json_string(PLIANT_VALUE(Enum)->name());
    default:
      ensure(field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE, "no description has a float");
      return message_as_json(PLIANT_VALUE(Message));
  }
#undef PLIANT_VALUE
}

}  // namespace

wire::ServerMetadata server_metadata() {
  wire::ServerMetadata metadata;
  metadata.set_name("pliant");
  metadata.set_version(PLIANT_VERSION);
  for (const char* extension : kExtensions) metadata.add_extensions(extension);
  return metadata;
}

wire::ModelMetadata model_metadata(const Repository& models, std::string_view name, std::string_view version) {
  const Repository::Versions versions = models.versions(name, version);
  const ServedModel& model = *versions.rbegin()->second;
  wire::ModelMetadata metadata;
  metadata.set_name(name);
  for (const auto& each : versions) metadata.add_versions(fmt::to_string(each.first));
  metadata.set_platform("pliant_executable");
  for (const Port& port : model.inputs()) describe_port(port, *metadata.add_inputs());
  for (const Port& port : model.outputs()) describe_port(port, *metadata.add_outputs());
  return metadata;
}

wire::Statistics model_statistics(const Repository& models, std::string_view name, std::string_view version) {
  wire::Statistics statistics;
  if (name.empty())
    for (const auto& model : models.all()) describe_usage(*model, *statistics.add_model_stats());
  else
    for (const auto& each : models.versions(name, version)) describe_usage(*each.second, *statistics.add_model_stats());
  return statistics;
}

wire::Index repository_index(const Repository& models, bool only_ready) {
  wire::Index index;
  for (const auto& [name, model] : models.entries()) {
    for (const auto& each : model.versions) {
      wire::Index::Entry& entry = *index.add_models();
      entry.set_name(name);
      entry.set_version(fmt::to_string(each.first));
      entry.set_state("READY");
    }
    if (only_ready || !model.versions.empty()) continue;
    wire::Index::Entry& entry = *index.add_models();
    entry.set_name(name);
    entry.set_state("UNAVAILABLE");
    entry.set_reason(model.reason);
  }
  return index;
}

std::string message_as_json(const Message& message) {
  const google::protobuf::Reflection& in = *message.GetReflection();
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !in.HasField(message, field)) continue;
    std::vector<std::string> values(field->is_repeated() ? in.FieldSize(message, field) : 1);
    for (int index = 0; std::string& value : values) value = value_as_json(message, field, index++);
    members.push_back(json_string(field->name()) + ':' +
                      (field->is_repeated() ? fmt::format("[{}]", fmt::join(values, ",")) : values[0]));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace pliant::server
