#include "vm/real_time/obstacles.h"

#include "vm/program/opcodes.h"
#include "vm/program/size_formula.h"
#include "vm/real_time/data_dependence.h"

namespace pliant {
namespace {

enum class Visit : uint8_t { not_yet, under_way, finished };

// Lists the function `number` and all that it calls.
void check_calls(const Program& program, uint32_t number, std::vector<Visit>& visits, std::vector<uint32_t>& reached) {
  const Function& function = program.functions[number];
  if (visits[number] == Visit::finished) return;
  if (visits[number] == Visit::under_way)
    throw obstacle(
        fmt::format("function {:?} is recursive, and each level of it needs memory of its own", function.name));
  visits[number] = Visit::under_way;
  reached.push_back(number);
  bool has_strings = false;
  for (size_t position = 0; position < function.code.size();) {
    const auto [opcode, operands, next] = decode(function.code, position);
    position = next;
    if (opcode == Opcode::call) check_calls(program, operands[0].words[0], visits, reached);
    if (opcode == Opcode::call_import) {
      const Import& import = program.imports[operands[0].words[0]];
      if (!import.function)
        throw obstacle(fmt::format("{} calls the host function {:?}, for which Pliant can promise nothing",
                                   name_of_site(program, operands[1].words[0]), import.name));
      check_calls(program, *import.function, visits, reached);
    }
    has_strings |= opcode == Opcode::strings;
    if (has_strings && opcode == Opcode::kernel)
      throw obstacle(
          fmt::format("{} works on strings, whose lengths have no bound", name_of_site(program, operands[1].words[0])));
  }
  for (const std::vector<Port>* ports : {&function.inputs, &function.outputs})
    for (const Port& port : *ports)
      if (port.dtype == DType::string)
        throw obstacle(fmt::format("{:?} holds strings, whose lengths have no bound", port.name));
  visits[number] = Visit::finished;
}

// Whether the formula for the output's size on `axis` adds to the input's, however large that is.
bool always_grows(const Function& model, const StatePair& pair, size_t axis) {
  constexpr int64_t kHugeState = int64_t{1} << 40, kLongChunk = 1 << 16;
  const std::string& own = (*model.inputs[pair.input].shape)[axis].name;
  if (own.empty()) return false;
  std::vector<std::string> names{own};
  for (const Port& input : model.inputs)
    for (size_t i = 0; input.shape && i < input.shape->size(); ++i) names.push_back((*input.shape)[i].name);
  const std::optional<SizeFormula> next = SizeFormula::parse((*model.outputs[pair.output].shape)[axis].name, names);
  std::vector<int64_t> sizes(names.size(), kLongChunk);
  sizes[0] = kHugeState;
  return next && next->evaluate(sizes) > kHugeState;
}

// The caches that the compiler adds are optional inputs. Those without a time axis hold a history, and start over.
bool is_endless_cache(const Function& model, const StatePair& pair, size_t axis) {
  if (!pair.cache || pair.cache->axis != axis) return false;
  return !model.inputs[pair.input].is_optional ||
         (model.timing && pair.input < model.timing->input_axes.size() && model.timing->input_axes[pair.input] >= 0);
}

// Growth that no formula shows is left for the rehearsal to find.
void check_growth(const Function& model, const StatePair& pair) {
  const Port &input = model.inputs[pair.input], &output = model.outputs[pair.output];
  if (input.is_sequence) throw obstacle(fmt::format("state {:?} is a sequence, whose length has no bound", input.name));
  if (!input.shape || !output.shape || input.shape->size() != output.shape->size()) return;
  for (size_t axis = 0; axis < input.shape->size(); ++axis)
    if (is_endless_cache(model, pair, axis) || always_grows(model, pair, axis))
      throw obstacle(fmt::format("state {:?} grows without bound along axis {}", input.name, axis));
}

}  // namespace

void check_for_obstacles(const Stream& stream, std::span<const KernelHabits> habits) {
  const Program& program = stream.executable()->program();
  std::vector<Visit> visits(program.functions.size());
  std::vector<uint32_t> reached;
  check_calls(program, 0, visits, reached);
  for (const StatePair& pair : stream.pairs()) check_growth(program.functions[0], pair);
  check_data_dependence(program, reached, stream.pairs(), habits);
}

}  // namespace pliant
