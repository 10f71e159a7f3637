#pragma once

#include "compiler/explain/explain.h"
#include "session/interface/compiler.h"

// Joins the front ends to the compiler.
namespace pliant {

const Compiler& linked_compiler();

// The model's IR as text, after the passes.
std::string model_ir(const SourceModel& model, const CompileOptions& options, const ProgressCallback& progress);

// The same as a Graphviz graph.
std::string model_dot(const SourceModel& model, const CompileOptions& options, const ProgressCallback& progress);

// Why the sizes of the outputs, or of `value`, are what they are.
Explanation explain_model(const SourceModel& model, const CompileOptions& options,
                          const std::optional<std::string>& value, const ProgressCallback& progress);

}  // namespace pliant
