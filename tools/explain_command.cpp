#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "embed/compiler/driver.h"
#include "tools/explanation_json.h"
#include "tools/model_arguments.h"

namespace pliant::tools {
namespace {

// Of the nodes in a row that pass a size on unchanged: in the summary, and for one value.
constexpr size_t kShownInSummary = 2, kShownForValue = 24;

void print_chain(std::span<const Explanation::Step> chain, size_t shown) {
  while (!chain.empty()) {
    const auto changes = [&](const Explanation::Step& step) { return step.formula != chain[0].formula; };
    const size_t length = std::ranges::find_if(chain, changes) - chain.begin();
    fmt::print("      {}  from {}\n", chain[0].formula, chain[0].source);
    const size_t listed = length - 1 > shown + 1 ? shown : length - 1;
    for (const Explanation::Step& step : chain.subspan(1, listed)) fmt::print("        through {}\n", step.source);
    if (listed < length - 1) fmt::print("        through {} more nodes\n", length - 1 - listed);
    chain = chain.subspan(length);
  }
}

void print_values(std::string_view heading, std::span<const Explanation::Described> values, size_t shown) {
  fmt::print("{}\n", heading);
  for (const Explanation::Described& value : values) {
    fmt::print("  {}  {}{}\n", value.name, value.type, value.source.empty() ? "" : "  from " + value.source);
    for (size_t axis = 0; axis < value.sizes.size(); ++axis) {
      if (value.sizes[axis].chain.empty()) continue;
      fmt::print("    axis {} is {}\n", axis, value.sizes[axis].formula);
      print_chain(value.sizes[axis].chain, shown);
    }
  }
}

void print_requirements(std::span<const Explanation::Requirement> requirements) {
  fmt::print("requirements\n{}", requirements.empty() ? "  none\n" : "");
  for (const auto& [condition, meaning, source, message, is_conditional] : requirements) {
    if (!condition.empty()) fmt::print("  {}{}{}\n  ", meaning, meaning.empty() ? "" : ":  ", condition);
    fmt::print("  for {}{}{}\n", source, is_conditional ? ", if the run reaches it" : "",
               message.empty() ? "" : ": " + message);
  }
}

void print_advice(const Explanation::Advice& advice) {
  fmt::print("static shapes\n");
  if (advice.shapes.empty()) {
    fmt::print("  {}\n", advice.remains.empty() ? "every size is static" : "no --shape makes these sizes static");
  } else {
    fmt::print("  --shape '{}'\n", fmt::join(advice.shapes, "' --shape '"));
    fmt::print("  with a number for each <name>, makes every size static{}\n",
               advice.remains.empty() ? "" : fmt::format(" but those with {}", fmt::join(advice.remains, ", ")));
  }
}

void print_loops(std::span<const Explanation::Loop> loops) {
  if (!loops.empty()) fmt::print("loops\n");
  for (const auto& [source, is_machine_code, reason] : loops)
    fmt::print("  {}: {}\n", source, is_machine_code ? "machine code" : "bytecode, since " + reason);
}

void print_stream(const Explanation::Stream& stream) {
  if (stream.state.empty()) return;
  fmt::print("state of a stream\n");
  for (const auto& [name, type, meaning] : stream.state) fmt::print("  {}  {}  {}\n", name, type, meaning);
  if (stream.time.empty()) return;
  fmt::print("time\n");
  for (const auto& [port, axis] : stream.time) fmt::print("  axis {} of {}\n", axis, port);
  fmt::print("delay\n  {} input frame{}\n", stream.delay, stream.delay == 1 ? "" : "s");
}

Explanation explanation_of(Loader& loader, const std::optional<std::string>& value) {
  const ModelSource& source = loader.source();
  if (!source.is_executable())
    return source.naming(
        [&] { return explain_model(source.model(), loader.compile_options({}), value, show_progress); });
  const Program program = program_to_show(loader);
  return source.naming([&] { return explain(program, value); });
}

}  // namespace

void explain_command(const ModelArguments& model, const std::optional<std::string>& value, bool as_json) {
  Loader loader = uncached_loader(model);
  const bool is_source = !loader.source().is_executable();
  const Explanation explanation = explanation_of(loader, value);
  if (as_json) return fmt::print("{}\n", to_json(explanation));

  print_values("inputs", explanation.inputs, 0);
  print_values(value ? "value" : "outputs", explanation.values, value ? kShownForValue : kShownInSummary);
  if (!explanation.unknowns.empty()) fmt::print("sizes that only a run can tell\n");
  for (const auto& [name, source, cause, bound] : explanation.unknowns)
    fmt::print("  {}  from {}: {}; {}\n", name, source, cause, bound.empty() ? "no known bound" : "at most " + bound);
  print_loops(explanation.loops);
  if (is_source || !value) print_requirements(explanation.requirements);
  if (!explanation.contradictions.empty()) fmt::print("declared types that are wrong\n");
  for (const auto& [name, source, declared, inferred, reason] : explanation.contradictions)
    fmt::print("  {}  is declared {}, but {} gives {}: {}\n", name, declared, source, inferred, reason);
  if (!value) print_stream(explanation.stream);
  if (is_source) return print_advice(explanation.advice);
  fmt::print("An executable keeps no graph. Its source model also tells where each size comes from.\n");
}

}  // namespace pliant::tools
