#include "vm/program/verifier.h"

#include <fmt/format.h>

#include <algorithm>

#include "vm/core/error.h"
#include "vm/program/native_loop.h"
#include "vm/program/opcodes.h"

namespace pliant {
namespace {

void expect(bool condition, std::string_view rule) {
  if (!condition) throw Error(ErrorCode::file, "{}", rule);
}

void expect_below(size_t value, size_t limit, std::string_view what) {
  if (value >= limit) throw Error(ErrorCode::file, "{} {} is out of range: there are {}", what, value, limit);
}

void expect_count(size_t found, size_t expected, std::string_view what) {
  if (found != expected) throw Error(ErrorCode::file, "expected {} {}, found {}", expected, what, found);
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Program& program, const Function& function)
      : program_(program), function_(function), constant_count_(function.integers.size() + function.addresses.size()) {}

  void verify() {
    verify_frame();
    for (const Port& port : function_.inputs) verify_port(port);
    for (const Port& port : function_.outputs) verify_port(port);

    starts_.resize(function_.code.size());
    Opcode last = Opcode::move;
    for_each_instruction([&](size_t position, const Instruction&) { starts_[position] = true; });
    for_each_instruction([&](size_t, const Instruction& instruction) {
      for (const Operand& operand : instruction.operands)
        for (const uint32_t word : operand.words) verify_word(operand.field, word);
      verify_agreement(instruction);
      last = instruction.opcode;
    });
    expect(last == Opcode::ret || last == Opcode::jump, "the code runs off its end");
  }

 private:
  template <typename Visit>
  void for_each_instruction(Visit visit) const {
    for (size_t position = 0; position < function_.code.size();) {
      try {
        const Instruction instruction = decode(function_.code, position);
        visit(position, instruction);
        position = instruction.next;
      } catch (const Error& error) {
        throw error.within(fmt::format("at {}", position));
      }
    }
  }

  void verify_frame() const {
    expect(constant_count_ <= function_.register_count, "there are more constants than registers");
    expect(function_.inputs.size() <= function_.object_count, "there are more inputs than objects");
    expect_below(function_.string_table, 1 + program_.linked_strings.size(), "string table");
    // Each slot is named somewhere, so a small file cannot ask for a huge frame.
    const size_t named = function_.code.size() + constant_count_ + function_.inputs.size();
    expect(std::max({function_.register_count, function_.object_count, function_.block_count}) <= named,
           "the frame is larger than the code can use");
    for (const uint32_t constant : function_.addresses) expect_below(constant, program_.constants.size(), "constant");
  }

  void verify_port(const Port& port) const {
    expect(!port.shape || port.shape->size() <= kMaxRank, "a rank is past the limit");
    if (!port.default_value) return;
    expect_below(*port.default_value, program_.constants.size(), "constant");
    const DType stored = port.dtype == DType::string ? DType::i64 : port.dtype;
    expect(program_.constants[*port.default_value].dtype() == stored, "a default does not have its input's type");
  }

  void verify_word(Field field, uint32_t word) const {
    switch (field) {
      case Field::none: return;
      case Field::def: expect(word >= constant_count_, "a constant register is written"); [[fallthrough]];
      case Field::use:
      case Field::uses: return expect_below(word, function_.register_count, "register");
      case Field::new_object:
      case Field::object:
      case Field::objects:
      case Field::new_objects: return expect_below(word, function_.object_count, "object");
      case Field::label: return expect(word < starts_.size() && starts_[word], "a jump misses the instructions");
      case Field::axis: return expect_below(word, kMaxRank, "axis");
      case Field::dtype: return expect(dtype_numbered(word).value_or(DType::string) != DType::string, "a bad type");
      case Field::block: return expect_below(word, function_.block_count, "block");
      case Field::kernel: return expect_below(word, program_.kernels.size(), "kernel");
      case Field::site: return expect_below(word, program_.sites.size(), "site");
      case Field::function: return expect_below(word, program_.functions.size(), "function");
      case Field::imported: return expect_below(word, program_.imports.size(), "import");
    }
  }

  // The rules that tie one field to another.
  void verify_agreement(const Instruction& instruction) const {
    const auto words = [&](size_t operand) { return instruction.operands[operand].words; };
    const auto expect_integer = [](uint32_t number) {
      const DType type = *dtype_numbered(number);
      expect(!is_float(type) && !is_narrow(type), "registers hold only integers and bools");
    };
    for (const auto& [field, numbers] : instruction.operands)
      expect(field != Field::kernel || is_loop(program_.kernels[numbers[0]]) == (instruction.opcode == Opcode::native),
             "a loop's code is taken for a kernel's, or the other way round");
    switch (instruction.opcode) {
      case Opcode::kernel:
        return expect_count(words(4).size(), program_.kernels[words(0)[0]].argument_count, "arguments");
      case Opcode::call:
        expect_count(words(1).size(), program_.functions[words(0)[0]].inputs.size(), "arguments");
        return expect_count(words(2).size(), program_.functions[words(0)[0]].outputs.size(), "results");
      case Opcode::call_import:
        expect_count(words(2).size(), program_.imports[words(0)[0]].inputs.size(), "arguments");
        return expect_count(words(3).size(), program_.imports[words(0)[0]].outputs.size(), "results");
      case Opcode::ret: return expect_count(words(0).size(), function_.outputs.size(), "results");
      case Opcode::alloc:
      case Opcode::reshape: return expect(words(2).size() <= kMaxRank, "a rank is past the limit");
      case Opcode::read: return expect_integer(words(1)[0]);
      case Opcode::write: return expect_integer(words(0)[0]);
      default: return;
    }
  }

  const Program& program_;
  const Function& function_;
  size_t constant_count_;
  std::vector<bool> starts_;
};

}  // namespace

void verify(const Program& program) {
  expect(!program.functions.empty(), "the program has no function");
  for (const Tensor& constant : program.constants)
    expect(constant.dtype() != DType::string, "a constant holds strings");
  for (const Site& site : program.sites)
    for (const uint32_t source : site.sources) expect_below(source, program.sources.size(), "source");
  for (const Kernel& kernel : program.kernels) {
    expect(kernel.argument_count <= kMaxKernelArguments, "a kernel has too many arguments");
    if (kernel.name.empty()) verify(kernel.description, kernel.argument_count);
  }
  for (const Import& import : program.imports) {
    expect(import.attribute_count <= import.inputs.size(), "an import has more attributes than inputs");
    if (!import.function) continue;
    expect_below(*import.function, program.functions.size(), "function");
    const Function& callee = program.functions[*import.function];
    expect(import.inputs.size() <= callee.inputs.size() && import.outputs.size() == callee.outputs.size(),
           "an import is linked to a function of another signature");
  }
  for (const Function& function : program.functions) {
    for (const StatePair& pair : function.states) {
      expect_below(pair.output, function.outputs.size(), "state output");
      expect_below(pair.input, function.inputs.size(), "state input");
      if (!pair.cache) continue;
      const Port& input = function.inputs[pair.input];
      expect(!input.is_sequence && !input.default_value, "a cache is not a plain tensor");
      expect_below(pair.cache->axis, input.shape ? input.shape->size() : 0, "cache axis");
      expect_below(pair.cache->buffer, function.inputs.size(), "cache buffer");
      expect_below(pair.cache->length, function.outputs.size(), "cache length");
    }
    if (function.timing && function.timing->end)
      expect_below(*function.timing->end, function.inputs.size(), "input for the signal's end");
    try {
      FunctionVerifier(program, function).verify();
    } catch (const Error& error) {
      throw error.within(fmt::format("bad bytecode in function {:?}", function.name));
    }
  }
}

}  // namespace pliant
