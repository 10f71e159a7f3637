#pragma once

#include "session/session.h"
#include "vm/program/opcodes.h"

namespace pliant {

// Stands in for the compiler. Every model has `inputs`, gives nothing, and has its own bytes as its metadata.
class CountingCompiler final : public Compiler {
 public:
  explicit CountingCompiler(std::vector<Port> inputs = {}) : inputs_(std::move(inputs)) {}

  Declarations declarations(const SourceModel& /*model*/) const override {
    return {.inputs = inputs_, .written_inputs = inputs_};
  }

  Program compile(const SourceModel& model, const CompileOptions& options,
                  const ProgressCallback& /*progress*/) const override {
    if (before_reading) before_reading();
    Function function{.inputs = inputs_,
                      .object_count = static_cast<uint32_t>(inputs_.size()),
                      .code = {static_cast<uint32_t>(Opcode::ret), 0}};
    std::string signature;
    for (Port& input : function.inputs) {
      if (const auto given = options.import.shapes.find(input.name); given != options.import.shapes.end())
        input.shape = given->second.is_ranked ? std::optional(given->second.shape) : std::nullopt;
      if (!input.shape && !input.is_sequence) throw Error(ErrorCode::unknown_rank, "no rank");
      signature += (signature.empty() ? "" : " ") + describe_type(input);
    }
    compiled.push_back(signature);
    return {.functions = {function}, .metadata = {{"bytes", std::string(model.content.read().view)}}};
  }

  Program with_machine_code(Program program, std::span<const Target> /*targets*/,
                            const ProgressCallback& /*progress*/) const override {
    return program;
  }

  mutable std::vector<std::string> compiled;  // The types of the inputs, for each compilation.
  std::function<void()> before_reading;

 private:
  std::vector<Port> inputs_;
};

inline ModelSource model_of(std::string_view bytes) { return {"model.onnx", copy_bytes(bytes)}; }

}  // namespace pliant
