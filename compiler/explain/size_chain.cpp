#include "compiler/explain/size_chain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace pliant {
namespace {

class Tracer {
 public:
  Tracer(const Module& module, const SourceNotes& notes) : module_(module), notes_(notes.all()) {}

  // Goes back from the latest note to the earliest, so that a long chain needs no deep stack.
  std::vector<std::pair<size_t, Dim>> trace(size_t note, const Dim& size) {
    std::vector<std::pair<size_t, Dim>> found;
    for (reach(note, size); !pending_.empty();) {
      const auto latest = pending_.extract(std::prev(pending_.end()));
      for (const Dim& carried : latest.mapped()) {
        found.emplace_back(latest.key(), carried);
        go_back(latest.key(), carried);
      }
    }
    std::ranges::reverse(found);
    return found;
  }

 private:
  Dims sizes_in(size_t note) const {
    const Value value = notes_[note].value;
    Dims sizes = value.type().shape;
    if (is_op(value, Op::scalars)) sizes.insert(sizes.end(), value.node()->dims.begin(), value.node()->dims.end());
    return sizes;
  }

  void reach(size_t note, const Dim& size) {
    if (Dims& sizes = pending_[note]; std::ranges::count(sizes, size) == 0) sizes.push_back(size);
  }

  bool reach_if_same(size_t note, const Dim& size) {
    const bool is_same = std::ranges::count(sizes_in(note), size) != 0;
    if (is_same) reach(note, size);
    return is_same;
  }

  // The fullest formula of `leaf` among some notes is the one that was built on.
  bool reach_formula_of(const Atom* leaf, std::span<const size_t> candidates) {
    std::optional<std::pair<size_t, Dim>> best;
    for (const size_t note : candidates)
      for (const Dim& size : sizes_in(note))
        if (size.mentions(leaf) && (!best || size.weight() > best->second.weight())) best = {note, size};
    if (best) reach(best->first, best->second);
    return best.has_value();
  }

  bool makes(const SourceNotes::Note& note, const Atom* leaf) const {
    const Value definer = module_.definer(leaf);
    const Node* node = definer.node() ? definer.node() : definer.region()->owner;
    return node && node->source == note.source;
  }

  void go_back(size_t from, const Dim& size) {
    const SourceNotes::Note& note = notes_[from];
    if (note.source == 0) return;
    for (size_t inner = from; inner-- > note.first_inner;)
      if (notes_[inner].source != note.source && reach_if_same(inner, size)) return;
    for (const size_t operand : note.operands)
      if (reach_if_same(operand, size)) return;
    for (const Atom* leaf : size.leaves()) {
      if (reach_formula_of(leaf, note.operands) || makes(note, leaf)) continue;
      // It came in another way, such as by the input of a loop's body.
      for (size_t earlier = from; earlier-- > 0;)
        if (notes_[earlier].source != note.source && reach_formula_of(leaf, {&earlier, 1})) break;
    }
  }

  const Module& module_;
  const std::vector<SourceNotes::Note>& notes_;
  std::map<size_t, Dims> pending_;
};

}  // namespace

std::vector<Explanation::Step> chain_of(const Module& module, const SourceNotes& notes, Symbols& symbols, size_t note,
                                        const Dim& size) {
  std::vector<Explanation::Step> chain;
  if (size.is_constant()) return chain;
  for (const auto& [position, carried] : Tracer(module, notes).trace(note, size)) {
    const SourceNotes::Note& step = notes.all()[position];
    Explanation::Step next{
        .source = step.source == 0 ? fmt::format("input {:?}", step.name) : module.sources[step.source],
        .value = step.name,
        .formula = symbols.size_text(carried)};
    if (chain.empty() || chain.back().source != next.source || chain.back().formula != next.formula)
      chain.push_back(std::move(next));
  }
  return chain;
}

}  // namespace pliant
