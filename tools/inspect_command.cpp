#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "embed/compiler/driver.h"
#include "tools/model_arguments.h"
#include "vm/core/arithmetic.h"
#include "vm/core/error.h"
#include "vm/platform/target.h"
#include "vm/program/disassembler.h"
#include "vm/program/native_loop.h"

namespace pliant::tools {
namespace {

std::string amount(size_t bytes) {
  if (bytes < 1 << 10) return fmt::format("{} bytes", bytes);
  if (bytes < 1 << 20) return fmt::format("{:.1f} KiB", static_cast<double>(bytes) / (1 << 10));
  return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

void print_ports(std::string_view heading, std::span<const Port> ports) {
  size_t width = 0;
  for (const Port& port : ports) width = std::max(width, port.name.size());
  fmt::print("{}\n", heading);
  for (const Port& port : ports)
    fmt::print("  {:{}}  {}{}\n", port.name, width, describe_type(port), port.default_value ? "  (has a default)" : "");
}

void print_state(const Function& model) {
  if (!model.states.empty()) fmt::print("state of a stream\n");
  for (const StatePair& pair : model.states)
    fmt::print("  {} becomes {}{}\n", model.outputs[pair.output].name, model.inputs[pair.input].name,
               pair.cache ? fmt::format(", and grows in place along axis {}", pair.cache->axis) : "");
  if (const int64_t delay = model.timing ? model.timing->delay : 0; delay > 0)
    fmt::print("  the outputs lag by up to {} input frame{}, until a flush\n", delay, delay == 1 ? "" : "s");
}

void print_linkage(const Program& program) {
  fmt::print("exports\n");
  for (const Function& function : program.functions)
    if (!function.exported_as.empty())
      fmt::print("  {}\n", &function == program.functions.data() ? function.exported_as + "  (the model)"
                                                                 : describe_export(function));
  if (!program.imports.empty()) fmt::print("imports\n");
  for (const Import& import : program.imports)
    fmt::print("  {}  ({})\n", describe_import(import),
               import.function ? "linked to " + program.functions[*import.function].name : "to bind at load");
}

// The bytes in a port, as a product of its sizes.
std::string bytes_in(const Port& port) {
  if (!port.shape || port.is_sequence || port.key_dtype || port.dtype == DType::string) return "?";
  int64_t fixed = size_of(port.dtype);
  std::string open;
  for (const Extent& extent : *port.shape) {
    if (extent.is_fixed()) {
      fixed = saturating::mul(fixed, extent.size);
    } else if (extent.name.find(' ') != std::string::npos) {
      open += " * (" + extent.name + ")";
    } else {
      open += " * " + (extent.name.empty() ? "?" : extent.name);
    }
  }
  return fmt::format("{}{}", fixed, open);
}

void print_memory(const Program& program) {
  const auto planned = [](const Function& function) {
    return function.memory.empty() ? "a formula too long to show" : function.memory;
  };
  std::vector<std::string> outputs;
  std::ranges::transform(program.functions[0].outputs, std::back_inserter(outputs), bytes_in);
  fmt::print("memory for a run, in bytes\n  planned  {}\n", planned(program.functions[0]));
  if (!outputs.empty()) fmt::print("  outputs  {}\n", fmt::join(outputs, " + "));
  for (const Function& function : std::span(program.functions).subspan(1))
    fmt::print("  planned for each depth at which {} is called  {}\n", function.name, planned(function));
}

void print_summary(const Program& program) {
  print_ports("inputs", program.functions[0].inputs);
  print_ports("outputs", program.functions[0].outputs);
  print_state(program.functions[0]);
  print_linkage(program);

  size_t bytecode = 0, weights = 0, described = 0;
  std::map<Target, size_t> machine_code;
  for (const Function& function : program.functions) bytecode += std::span(function.code).size_bytes();
  for (const Tensor& constant : program.constants) weights += constant.byte_size();
  for (const Kernel& kernel : program.kernels) {
    described += kernel.name.empty() || is_loop(kernel);
    for (const MachineCode& code : kernel.code) machine_code[code.target] += code.bytes.size();
  }

  fmt::print("sizes\n  bytecode      {}\n", amount(bytecode));
  fmt::print("  kernels       {} generated, {} from the runtime\n", described, program.kernels.size() - described);
  for (const auto& [target, size] : machine_code) fmt::print("  machine code  {} for {}\n", amount(size), target);
  fmt::print("  weights       {}\n", amount(weights));
  print_memory(program);

  if (!program.metadata.empty()) fmt::print("metadata\n");
  for (const auto& [key, value] : program.metadata) fmt::print("  {}  {:.100?}\n", key, value);
}

void print_kernel_descriptions(const Program& program) {
  fmt::print("An executable keeps no graph IR; its source model shows that. These are its kernels' descriptions.\n");
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const Kernel& kernel = program.kernels[i];
    if (kernel.name.empty()) {
      fmt::print("\nkernel {}\n{}", kernel_label(kernel, i), to_string(kernel.description));
    } else if (!is_loop(kernel)) {
      fmt::print("\nkernel {} is the runtime's\n", kernel.name);
    }
  }
}

void print_listing(Loader& loader, Listing listing) {
  const ModelSource& source = loader.source();
  if (listing == Listing::bytecode) return fmt::print("{}", disassemble(program_to_show(loader)));
  if (listing == Listing::summary)
    return print_summary(source.is_executable() ? program_to_show(loader) : loader.program_to_save());
  if (!source.is_executable()) {
    const auto list = listing == Listing::ir ? model_ir : model_dot;
    return fmt::print("{}",
                      source.naming([&] { return list(source.model(), loader.compile_options({}), show_progress); }));
  }
  if (listing == Listing::dot)
    throw Error(ErrorCode::usage, "{} keeps no graph to draw; its source model does", source.name().string());
  print_kernel_descriptions(program_to_show(loader));
}

}  // namespace

void inspect_command(const ModelArguments& model, Listing listing) {
  Loader loader = uncached_loader(model);
  try {
    print_listing(loader, listing);
  } catch (const Error& error) {
    // The inputs are what someone needs to see, to write the --shape that the error asks for.
    if (error.code() == ErrorCode::unknown_rank) print_ports("inputs", loader.declared_inputs());
    throw;
  }
}

}  // namespace pliant::tools
