#include "embed/ort/run.h"

#include "embed/ort/containers.h"
#include "embed/ort/entry.h"
#include "embed/ort/options.h"

namespace pliant::ort {
namespace {

// The arguments of Run or RunAsync, checked. It holds the tensors, so the caller's arrays of inputs may go.
class Call {
 public:
  Call(const OrtSession& session, const OrtRunOptions* options, std::span<const char* const> input_names,
       std::span<const OrtValue* const> inputs, std::span<const char* const> output_names, std::span<OrtValue*> outputs)
      : model_(session.model), options_(options), outputs_(outputs) {
    const std::vector<Port>& ports = model_->session.inputs();
    inputs_.resize(ports.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t position = find_input(ports, input_names[i]);
      inputs_[position] = to_input(ports[position], *inputs[i]);
    }
    wanted_.reserve(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      wanted_.push_back({model_->find_output(output_names[i]), place_in(outputs[i])});
  }

  // After a failure, the caller has no new value to release.
  void run() const {
    std::vector<OrtValue> results = run_model(*model_, inputs_, wanted_, options_);
    std::vector<std::unique_ptr<OrtValue>> made(results.size());
    for (size_t i = 0; i < results.size(); ++i)
      if (!outputs_[i]) made[i] = std::make_unique<OrtValue>(std::move(results[i]));
    for (size_t i = 0; i < results.size(); ++i) {
      if (made[i])
        outputs_[i] = made[i].release();
      else if (!wanted_[i].place)
        *outputs_[i] = std::move(results[i]);
    }
  }

  void run_and_report(RunAsyncCallbackFn callback, void* user_data) const {
    OrtStatus* status = nullptr;
    try {
      run();
    } catch (...) {
      status = status_of_current_exception("RunAsync");
    }
    callback(user_data, outputs_.data(), status ? 0 : outputs_.size(), status);
  }

 private:
  std::shared_ptr<OpenModel> model_;
  const OrtRunOptions* options_;
  std::vector<Datum> inputs_;
  std::vector<WantedOutput> wanted_;
  std::span<OrtValue*> outputs_;
};

using Names = const char* const*;

Call read_call(const OrtSession& session, const OrtRunOptions* options, Names input_names,
               const OrtValue* const* inputs, size_t input_count, Names output_names, size_t output_count,
               OrtValue** outputs) {
  return {session,
          options,
          full_array_of(input_names, input_count, "names of inputs"),
          full_array_of(inputs, input_count, "inputs"),
          full_array_of(output_names, output_count, "names of outputs"),
          array_of(outputs, output_count, "places for outputs")};
}

void expect_fit(const Port& port, const OrtValue& output, const Tensor& place) {
  const auto* tensor = std::get_if<Tensor>(&output.content);
  if (!tensor || tensor->dtype() != place.dtype() || !std::ranges::equal(tensor->shape(), place.shape()))
    throw Error(ErrorCode::usage, "output {:?} is {}, but the tensor that was given for it is {}", port.name,
                describe_value(output), describe(place));
}

}  // namespace

std::optional<Tensor> place_in(const OrtValue* value) {
  const Tensor* tensor = value ? std::get_if<Tensor>(&value->content) : nullptr;
  return tensor ? std::optional(*tensor) : std::nullopt;
}

std::vector<OrtValue> run_model(OpenModel& model, std::span<const Datum> inputs, std::span<const WantedOutput> wanted,
                                const OrtRunOptions* options) {
  if (wanted.empty()) throw Error(ErrorCode::usage, "expected at least one output to be asked for, found none");
  const std::shared_ptr<Runner> runner = model.session.select(inputs);
  const std::vector<Datum> outputs = runner->run(inputs, {.cancel = options ? &options->terminate : nullptr});

  std::vector<OrtValue> values;
  values.reserve(wanted.size());
  for (const auto& [position, place] : wanted) {
    const Port& port = runner->executable()->outputs()[position];
    values.push_back(from_output(port, outputs[position]));
    if (place) expect_fit(port, values.back(), *place);
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i].place) continue;
    copy_elements(tensor_in(values[i]), *wanted[i].place);
    values[i].content = *wanted[i].place;
  }
  return values;
}

void add_run_entries(OrtApi& api) {
  PLIANT_ENTRY(Run) = [](OrtSession& session, const OrtRunOptions* options, Names input_names,
                         const OrtValue* const* inputs, size_t input_count, Names output_names, size_t output_count,
                         OrtValue** outputs) {
    read_call(session, options, input_names, inputs, input_count, output_names, output_count, outputs).run();
  };
  PLIANT_ENTRY(RunAsync) = [](OrtSession& session, const OrtRunOptions* options, Names input_names,
                              const OrtValue* const* inputs, size_t input_count, Names output_names,
                              size_t output_count, OrtValue** outputs,
                              std::remove_pointer_t<RunAsyncCallbackFn>& callback, void* user_data) {
    Call call = read_call(session, options, input_names, inputs, input_count, output_names, output_count, outputs);
    session.asynchronous_runs.add(
        [call = std::move(call), report = &callback, user_data] { call.run_and_report(report, user_data); });
  };
}

}  // namespace pliant::ort
