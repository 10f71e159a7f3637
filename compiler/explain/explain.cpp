#include "compiler/explain/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "compiler/explain/requirements.h"
#include "compiler/explain/size_chain.h"
#include "compiler/explain/wording.h"
#include "compiler/ir/ports.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

// For a front end that took no notes, the IR's own values stand in.
void note_ir(const IrFunction& model, SourceNotes& notes) {
  for (size_t i = 0; const Value input : model.body->parameters) notes.add({model.input_names[i++], input}, 0, {}, 0);
  for_each_node(*model.body, [&](const Node& node) {
    std::vector<SourceNotes::Named> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) operands.push_back({"", operand});
    for (const Value result : node.results)
      if (result.type().kind != Type::Kind::scalar) notes.add({"", result}, node.source, operands, notes.size());
  });
}

class Explainer {
 public:
  Explainer(Module& module, SourceNotes& notes)
      : module_(module), model_(module.functions.front()), notes_(notes), symbols_(module) {
    if (notes.size() == 0) note_ir(model_, notes);
    note_outputs();
    find_current_notes();
  }

  Explanation run(const std::optional<std::string>& value) {
    Explanation result;
    std::vector<Port> ports;
    for (size_t i = 0; const Value input : model_.body->parameters) {
      result.inputs.push_back({.name = model_.input_names[i++], .type = symbols_.text(input.type())});
      ports.push_back(port_of(result.inputs.back().name, input.type()));
    }
    const std::vector<size_t> chosen = value ? notes_named(*value) : outputs_;
    for (const size_t note : chosen) result.values.push_back(describe(note));

    Dims sizes;
    for (const size_t note : value ? chosen : current_)
      std::ranges::copy(notes_.all()[note].value.type().shape, std::back_inserter(sizes));
    result.advice = advise(sizes);

    Requirements requirements(module_, symbols_);
    if (!value) result.requirements = signature_requirements(ports);
    std::ranges::move(requirements.list(value ? std::optional(sizes) : std::nullopt),
                      std::back_inserter(result.requirements));
    for (const size_t note : value ? chosen : current_)
      if (auto contradiction = requirements.contradiction_of(notes_.all()[note]))
        result.contradictions.push_back(*std::move(contradiction));
    result.unknowns = symbols_.unknowns();
    return result;
  }

 private:
  // Each output gets a note of its own name, if it has none.
  void note_outputs() {
    std::map<std::pair<uint32_t, std::string>, size_t> named;
    std::unordered_map<Value, size_t> latest;
    for (size_t i = 0; const SourceNotes::Note& note : notes_.all())
      latest[note.value] = named[{note.value.id(), note.name}] = i++;
    for (size_t i = 0; const Value output : model_.body->yields) {
      const std::string& name = model_.output_names[i++];
      const auto found = named.find({output.id(), name});
      outputs_.push_back(found == named.end() ? notes_.size() : found->second);
      if (found != named.end()) continue;
      const auto same = latest.find(output);
      if (same == latest.end()) {
        notes_.add({name, output}, output.node() ? output.node()->source : 0, {}, notes_.size());
      } else {
        const SourceNotes::Note other = notes_.all()[same->second];
        notes_.add({name, output}, other.source, {{other.name, output}}, notes_.size());
      }
    }
  }

  // A loop's body is built until its types settle, and a branch that cannot run is dropped.
  void find_current_notes() {
    std::map<std::pair<SourceId, std::string_view>, size_t> latest;
    for (size_t i = 0; i < notes_.size(); ++i) {
      const SourceNotes::Note& note = notes_.all()[i];
      const auto holds = [&](const IrFunction& function) { return is_within(note.value.region(), function.body); };
      if (std::ranges::any_of(module_.functions, holds)) latest[{note.source, note.name}] = i;
    }
    for (const auto& [key, note] : latest) current_.push_back(note);
    std::ranges::sort(current_);
  }

  std::vector<size_t> notes_named(const std::string& name) const {
    if (const auto output = std::ranges::find(model_.output_names, name); output != model_.output_names.end())
      return {outputs_[output - model_.output_names.begin()]};
    std::vector<size_t> found;
    std::vector<std::string> names;
    for (const size_t note : current_)
      if (names.emplace_back(notes_.all()[note].name) == name && !name.empty()) found.push_back(note);
    if (found.empty()) refuse_value(name, names, "input or result of a node");
    return found;
  }

  Explanation::Described describe(size_t position) {
    const SourceNotes::Note& note = notes_.all()[position];
    const Type& type = note.value.type();
    Explanation::Described described{
        .name = note.name, .type = symbols_.text(type), .source = note.source ? module_.sources[note.source] : ""};
    if (!type.is_ranked_tensor()) return described;
    for (const Dim& size : type.shape)
      described.sizes.push_back({symbols_.size_text(size), chain_of(module_, notes_, symbols_, position, size)});
    described.advice = advise(type.shape);
    return described;
  }

  Explanation::Advice advise(const Dims& sizes) {
    Explanation::Advice advice;
    const Symbols::Dependence dependence = symbols_.dependence_of(sizes);
    for (const Atom* symbol : dependence.open) advice.remains.push_back(symbols_.text(symbol->self));
    const auto decides = [&](const Dim& size) { return dependence.inputs.contains(size.as_atom()); };
    for (size_t i = 0; i < model_.input_names.size(); ++i) {
      const Dims& shape = model_.body->parameters[i].type().shape;
      if (std::ranges::none_of(shape, decides)) continue;
      std::vector<std::string> texts;
      for (const Dim& size : shape) texts.push_back(decides(size) ? "<" + symbols_.text(size) + ">" : to_string(size));
      advice.shapes.push_back(fmt::format("{}={}", model_.input_names[i], fmt::join(texts, ",")));
    }
    return advice;
  }

  const Module& module_;
  const IrFunction& model_;
  SourceNotes& notes_;
  Symbols symbols_;
  std::vector<size_t> outputs_, current_;
};

}  // namespace

Explanation explain(Module& module, SourceNotes& notes, const std::optional<std::string>& value) {
  return Explainer(module, notes).run(value);
}

}  // namespace pliant
