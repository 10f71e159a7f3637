#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"
#include "vm/program/program.h"

namespace pliant {

// Fills the tables that a program's functions share, with each entry once.
class ProgramTables {
 public:
  ProgramTables(const Module& module, Program& program);

  uint32_t kernel(Kernel kernel);
  uint32_t loop_kernel();  // A new one, which has no code yet.
  uint32_t constant(const Tensor& tensor);
  uint32_t site(const std::vector<SourceId>& sources, std::string message = {});
  uint32_t function(std::string_view name) const;
  // The number of the import that the IR calls `name`, if it is one.
  std::optional<uint32_t> import(const std::string& name);
  // The function's name, inputs and outputs.
  Function signature(const IrFunction& function);

 private:
  const Module& module_;
  Program& program_;
  std::unordered_multimap<size_t, uint32_t> kernels_by_hash_;
  std::unordered_multimap<size_t, uint32_t> constants_by_hash_;
  std::unordered_map<SourceId, uint32_t> sources_;
  // Only the imports that are called get a number.
  std::unordered_map<std::string_view, std::pair<const IrFunction*, std::optional<uint32_t>>> imports_;
};

}  // namespace pliant
