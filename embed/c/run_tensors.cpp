#include <fmt/ranges.h>

#include <algorithm>

#include "embed/c/boundary.h"
#include "embed/c/run.h"

using namespace pliant;
using namespace pliant::c;

namespace {

// One with elements whose type was forgotten is a mistake, and must not quietly stand for the default.
bool is_none(const DLTensor& tensor) { return tensor.dtype.bits == 0 && !tensor.data && tensor.ndim == 0; }

void check_gives_numbers(std::span<const Port> outputs) {
  for (const Port& port : outputs)
    if (port.is_sequence || port.key_dtype || port.dtype == DType::string)
      throw Error(ErrorCode::unsupported,
                  "output {:?} is {}, but a DLTensor holds only numbers: use pliant_run_values or "
                  "pliant_stream_run_values",
                  port.name, describe_type(port));
}

std::optional<ForeignTensor> checked_buffer(const DLTensor& given, const Port& port, const Workspace& workspace) {
  if (is_none(given)) return std::nullopt;
  try {
    const ForeignTensor buffer(given);
    if (buffer.dtype() != port.dtype)
      throw Error(ErrorCode::usage, "it must hold {}, but holds {}", port.dtype, buffer.dtype());
    for (const std::optional<ExportedTensor>& earlier : workspace.outputs)
      if (earlier && earlier->owns(buffer.data()))
        throw Error(ErrorCode::usage, "it is an output of the context's latest run, which this one would free");
    return buffer;
  } catch (const Error& error) {
    throw StatusError(PLIANT_ERROR_BUFFER, fmt::format("the buffer for output {:?}: {}", port.name, error.what()));
  }
}

// Why the first result that does not fit its buffer does not, or nothing.
std::string find_misfit(std::span<const Port> ports, std::span<const Datum> results,
                        std::span<const std::optional<ForeignTensor>> buffers) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&results[i]);
    if (!tensor || !buffers[i]) continue;
    if (buffers[i]->is_dense() && buffers[i]->size() < tensor->size())
      return fmt::format("output {:?} is {}, which is {} elements, but its buffer has room for {}", ports[i].name,
                         describe(results[i]), tensor->size(), buffers[i]->size());
    if (!buffers[i]->is_dense() && !std::ranges::equal(buffers[i]->shape(), tensor->shape()))
      return fmt::format("output {:?} is {}, but its buffer has strides and the shape {}", ports[i].name,
                         describe(results[i]), buffers[i]->shape());
  }
  return {};
}

// The earlier outputs may have been inputs, and stay until the new ones are complete.
void replace_outputs(Workspace& workspace, std::span<const Datum> results, DLTensor* views) {
  workspace.next_outputs.resize(results.size());
  const auto has_buffer = [&](size_t i) { return i < workspace.buffers.size() && workspace.buffers[i]; };
  for (size_t i = 0; i < results.size(); ++i)
    if (const auto* tensor = std::get_if<Tensor>(&results[i]); tensor && !has_buffer(i))
      workspace.next_outputs[i].emplace(*tensor);
  // Nothing can fail from here on, so only now may a buffer change.
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&results[i]); tensor && has_buffer(i)) {
      workspace.buffers[i]->write(*tensor);
      workspace.next_outputs[i].emplace(*workspace.buffers[i]);
    }
  }
  workspace.outputs.swap(workspace.next_outputs);
  for (std::optional<ExportedTensor>& output : workspace.outputs) *views++ = output ? output->view() : DLTensor{};
}

void take_buffers(const Run& run, const DLTensor* buffers) {
  check_gives_numbers(run.outputs());
  Workspace& workspace = run.workspace();
  for (size_t i = 0; buffers && i < run.outputs().size(); ++i)
    workspace.buffers.push_back(checked_buffer(buffers[i], run.outputs()[i], workspace));
}

void give_results(const Run& run, std::span<const Datum> results, DLTensor* views) {
  Workspace& workspace = run.workspace();
  const std::string misfit = find_misfit(run.outputs(), results, workspace.buffers);
  if (!misfit.empty()) workspace.buffers.clear();
  replace_outputs(workspace, results, views);
  if (!misfit.empty()) throw StatusError(PLIANT_ERROR_BUFFER_SIZE, misfit);
}

}  // namespace

Datum c::read_input(const DLTensor& tensor, std::string_view name) {
  if (is_none(tensor)) return None();
  try {
    return ForeignTensor(tensor).read();
  } catch (const Error& error) {
    throw error.within(fmt::format("input {:?}", name));
  }
}

void c::run_tensors(pliant_context& context, Stream* stream, const RunArguments<DLTensor>& given,
                    const DLTensor* buffers) {
  const Run run(context, stream, given);
  take_buffers(run, buffers);
  for (size_t i = 0; i < given.input_count; ++i)
    run.workspace().inputs.push_back(read_input(given.inputs[i], run.inputs()[i].name));
  give_results(run, run.execute(), given.outputs);
}

void c::flush_tensors(pliant_context& context, Stream& stream, const RunArguments<DLTensor>& given,
                      const DLTensor* buffers) {
  const Run run(context, &stream, given);
  take_buffers(run, buffers);
  give_results(run, run.flush(), given.outputs);
}

pliant_status pliant_run(pliant_context* context, const DLTensor* inputs, size_t input_count, DLTensor* outputs,
                         size_t output_count) {
  return pliant_run_into(context, inputs, input_count, nullptr, outputs, output_count);
}

pliant_status pliant_run_into(pliant_context* context, const DLTensor* inputs, size_t input_count,
                              const DLTensor* buffers, DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    run_tensors(*required(context, "context"), nullptr, {inputs, input_count, outputs, output_count}, buffers);
  });
}
