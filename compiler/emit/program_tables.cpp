#include "compiler/emit/program_tables.h"

#include <algorithm>

#include "compiler/ir/ports.h"
#include "vm/core/error.h"
#include "vm/program/native_loop.h"

namespace pliant {
namespace {

constexpr size_t kHashedBytes = 512;

template <typename T, typename Same>
uint32_t find_or_add(std::vector<T>& table, std::unordered_multimap<size_t, uint32_t>& by_hash, size_t hash, T entry,
                     Same same) {
  for (auto [it, end] = by_hash.equal_range(hash); it != end; ++it)
    if (same(table[it->second], entry)) return it->second;
  table.push_back(std::move(entry));
  return by_hash.emplace(hash, table.size() - 1)->second;
}

std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.byte_size())};
}

}  // namespace

ProgramTables::ProgramTables(const Module& module, Program& program) : module_(module), program_(program) {
  for (const IrFunction& import : module.imports) imports_[import.name].first = &import;
}

uint32_t ProgramTables::kernel(Kernel kernel) {
  size_t hash = std::hash<std::string>()(kernel.name);
  for (const Step& step : kernel.description.steps)
    hash = hash_combine(hash_combine(hash, static_cast<size_t>(step.operation)), step.immediate + step.operands[0]);
  return find_or_add(program_.kernels, kernels_by_hash_, hash, std::move(kernel), [](const Kernel& a, const Kernel& b) {
    return a.name == b.name && a.argument_count == b.argument_count && a.description == b.description;
  });
}

uint32_t ProgramTables::loop_kernel() {
  program_.kernels.push_back({.name = std::string(kLoopKernel)});
  return program_.kernels.size() - 1;
}

uint32_t ProgramTables::constant(const Tensor& tensor) {
  const size_t hash = std::hash<std::string_view>()(bytes_of(tensor).substr(0, kHashedBytes));
  return find_or_add(program_.constants, constants_by_hash_, hash, tensor, [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && std::ranges::equal(a.shape(), b.shape()) && bytes_of(a) == bytes_of(b);
  });
}

uint32_t ProgramTables::site(const std::vector<SourceId>& sources, std::string message) {
  Site& site = program_.sites.emplace_back(Site{.message = std::move(message)});
  for (const SourceId source : sources) {
    const auto [entry, is_new] = sources_.try_emplace(source, program_.sources.size());
    if (is_new) program_.sources.push_back(module_.sources[source]);
    site.sources.push_back(entry->second);
  }
  return program_.sites.size() - 1;
}

uint32_t ProgramTables::function(std::string_view name) const {
  const auto found = std::ranges::find(module_.functions, name, &IrFunction::name);
  ensure(found != module_.functions.end(), "a called function exists");
  return found - module_.functions.begin();
}

std::optional<uint32_t> ProgramTables::import(const std::string& name) {
  const auto found = imports_.find(name);
  if (found == imports_.end()) return std::nullopt;
  auto& [declared, number] = found->second;
  if (!number) {
    number = program_.imports.size();
    Function ports = signature(*declared);
    program_.imports.push_back({.name = declared->link_name,
                                .inputs = std::move(ports.inputs),
                                .outputs = std::move(ports.outputs),
                                .attribute_count = static_cast<uint32_t>(declared->attribute_count)});
  }
  return number;
}

Function ProgramTables::signature(const IrFunction& function) {
  Function result{.name = function.name, .exported_as = function.link_name};
  if (&function == &module_.functions.front() && result.exported_as.empty()) result.exported_as = function.name;
  for (size_t i = 0; const Value input : function.body->parameters)
    result.inputs.push_back(port_of(function.input_names[i++], input.type()));
  for (size_t i = 0; const Value output : function.body->yields)
    result.outputs.push_back(port_of(function.output_names[i++], output.type()));
  for (const auto& [position, tensor] : function.defaults) result.inputs[position].default_value = constant(tensor);
  return result;
}

}  // namespace pliant
