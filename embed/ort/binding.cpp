#include "embed/ort/binding.h"

#include "embed/ort/containers.h"
#include "embed/ort/entry.h"
#include "embed/ort/run.h"

struct OrtIoBinding {
  std::shared_ptr<pliant::ort::OpenModel> model;
  // By position. They are converted for each run, since the caller may write to them in between.
  std::vector<OrtValue> inputs;
  std::vector<pliant::ort::WantedOutput> outputs;  // In the order in which they were first bound.
  mutable std::vector<OrtValue> results;           // One for each of those. RunWithBinding takes a const binding.
};

namespace pliant::ort {
namespace {

void bind_output(OrtIoBinding& binding, std::string_view name, const OrtValue& value) {
  const size_t position = binding.model->find_output(name);
  const size_t slot = std::ranges::find(binding.outputs, position, &WantedOutput::position) - binding.outputs.begin();
  const size_t count = std::max(binding.outputs.size(), slot + 1);
  binding.results.resize(count);
  binding.outputs.resize(count);
  binding.outputs[slot] = {position, place_in(&value)};
  binding.results[slot] = value;
}

void run_binding(const OrtSession& session, const OrtRunOptions* options, const OrtIoBinding& binding) {
  if (session.model != binding.model) throw Error(ErrorCode::usage, "the binding was made for another session");
  const std::vector<Port>& ports = binding.model->session.inputs();
  std::vector<Datum> inputs(ports.size());
  std::ranges::transform(ports, binding.inputs, inputs.begin(), to_input);
  binding.results = run_model(*binding.model, inputs, binding.outputs, options);
}

// The names come one after another, with no terminators.
size_t list_bound_names(const OrtIoBinding& binding, OrtAllocator& allocator, char*& names, size_t*& lengths) {
  Allocated<size_t> sizes = allocate_array<size_t>(allocator, binding.outputs.size());
  std::string joined;
  for (size_t i = 0; i < binding.outputs.size(); ++i) {
    const std::string& name = binding.model->outputs[binding.outputs[i].position].name;
    joined += name;
    sizes[i] = name.size();
  }
  names = binding.outputs.empty() ? nullptr : new_text(allocator, joined);
  lengths = sizes.release();
  return binding.outputs.size();
}

size_t list_bound_values(const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values) {
  Allocated<OrtValue*> array = allocate_array<OrtValue*>(allocator, binding.results.size());
  std::vector<std::unique_ptr<OrtValue>> copies;
  copies.reserve(binding.results.size());
  for (const OrtValue& result : binding.results) copies.push_back(std::make_unique<OrtValue>(result));
  std::ranges::transform(copies, array.get(), &std::unique_ptr<OrtValue>::release);
  values = array.release();
  return copies.size();
}

}  // namespace

void add_binding_entries(OrtApi& api) {
  using Binding = OrtIoBinding&;
  using Fixed = const OrtIoBinding&;
  PLIANT_ENTRY(CreateIoBinding) = [](OrtSession& session) {
    return new OrtIoBinding{session.model, std::vector<OrtValue>(session.model->session.inputs().size())};
  };
  api.ReleaseIoBinding = release;
  PLIANT_ENTRY(BindInput) = [](Binding binding, std::string_view name, const OrtValue& value) {
    binding.inputs[find_input(binding.model->session.inputs(), name)] = value;
  };
  PLIANT_ENTRY(BindOutput) = [](Binding binding, std::string_view name, const OrtValue& value) {
    bind_output(binding, name, value);
  };
  PLIANT_ENTRY(BindOutputToDevice) = [](Binding binding, std::string_view name) { bind_output(binding, name, {}); };
  api.ClearBoundInputs = [](OrtIoBinding* binding) noexcept { std::ranges::fill(binding->inputs, OrtValue()); };
  api.ClearBoundOutputs = [](OrtIoBinding* binding) noexcept {
    binding->outputs.clear();
    binding->results.clear();
  };
  PLIANT_ENTRY(SynchronizeBoundInputs) = [] {};
  PLIANT_ENTRY(SynchronizeBoundOutputs) = [] {};
  PLIANT_ENTRY(RunWithBinding) = [](OrtSession& session, const OrtRunOptions* options, Fixed binding) {
    run_binding(session, options, binding);
  };
  PLIANT_ENTRY(GetBoundOutputNames) = [](Fixed binding, OrtAllocator& allocator, char*& names, size_t*& lengths) {
    return list_bound_names(binding, allocator, names, lengths);
  };
  PLIANT_ENTRY(GetBoundOutputValues) = [](Fixed binding, OrtAllocator& allocator, OrtValue**& values) {
    return list_bound_values(binding, allocator, values);
  };
}

}  // namespace pliant::ort
