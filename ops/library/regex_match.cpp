// Matching follows all the states of an automaton at once, so its time is linear in the text.
#include <algorithm>

#include "ops/library/families.h"
#include "ops/library/regex.h"
#include "ops/library/unicode.h"
#include "vm/run/string_table.h"

namespace pliant::library {
namespace {

bool is_in_set(char32_t c, const CharacterSet& set) {
  if (set.ignores_case) c = folded_case(c);
  const auto range = std::ranges::lower_bound(set.ranges, c, {}, &CharacterSet::Range::second);
  return range != set.ranges.end() && range->first <= c;
}

class RegexMatcher {
 public:
  explicit RegexMatcher(const Regex& regex) : regex_(regex), found_(regex.lookaheads.size()) {}

  bool matches(std::string_view text) {
    text_ = code_points(text);
    for (size_t i = 0; i < found_.size(); ++i) {
      found_[i].assign(text_.size() + 1, false);
      run(regex_.lookaheads[i], &found_[i]);
    }
    return run(regex_.whole, nullptr);
  }

 private:
  using Kind = RegexState::Kind;

  // Whether the whole text matches. With `starts`, a match may end anywhere, and this notes where they start.
  bool run(const Automaton& automaton, std::vector<bool>* starts) {
    visits_.resize(std::max(visits_.size(), automaton.size() + 1));
    pending_ = {0};
    for (size_t position = text_.size();; --position) {
      const bool accepts = spread(automaton, position);
      if (starts) (*starts)[position] = accepts;
      if (position == 0) return accepts;
      for (const int32_t state : readers_)
        if (is_in_set(text_[position - 1], regex_.sets[automaton[state].operand])) pending_.push_back(state + 1);
      if (starts) pending_.push_back(0);
      if (pending_.empty()) return false;
    }
  }

  // Follows the pending states to those that take a character. Gives whether the automaton accepts here.
  bool spread(const Automaton& automaton, size_t position) {
    ++step_;
    readers_.clear();
    while (!pending_.empty()) {
      const int32_t at = pending_.back();
      pending_.pop_back();
      if (std::exchange(visits_[at], step_) == step_ || at == std::ssize(automaton)) continue;
      const RegexState& state = automaton[at];
      if (state.kind == Kind::character) readers_.push_back(at);
      if (state.kind == Kind::jump || state.kind == Kind::fork) pending_.push_back(at + state.operand);
      if (leads_to_next(state, position)) pending_.push_back(at + 1);
    }
    return visits_[automaton.size()] == step_;
  }

  bool leads_to_next(const RegexState& state, size_t position) const {
    switch (state.kind) {
      case Kind::character:
      case Kind::jump: return false;
      case Kind::fork: return true;
      case Kind::text_start: return position == 0;
      case Kind::text_end: return position == text_.size();
      case Kind::line_start: return position == 0 || text_[position - 1] == '\n';
      case Kind::line_end: return position == text_.size() || text_[position] == '\n';
      case Kind::word_boundary: return is_word_boundary(position);
      case Kind::no_word_boundary: return !is_word_boundary(position);
      case Kind::lookahead: return found_[state.operand][position];
      case Kind::no_lookahead: return !found_[state.operand][position];
    }
    return false;
  }

  bool is_word_boundary(size_t position) const {
    const auto is_in_word = [](char32_t c) {
      return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
    };
    return (position > 0 && is_in_word(text_[position - 1])) !=
           (position < text_.size() && is_in_word(text_[position]));
  }

  const Regex& regex_;
  std::u32string text_;
  std::vector<std::vector<bool>> found_;  // For each lookahead and position, whether it matches there.
  std::vector<int32_t> pending_;
  std::vector<int32_t> readers_;
  std::vector<uint64_t> visits_;  // For each state, the last step that reached it.
  uint64_t step_ = 0;
};

void match(bool* matches, const int64_t* texts, const int64_t* pattern, int64_t count, const StringTable* table) {
  const Regex regex = parse_regex(table->text(*pattern));
  RegexMatcher matcher(regex);
  for (int64_t i = 0; i < count; ++i) matches[i] = matcher.matches(table->text(texts[i]));
}

}  // namespace

std::vector<LibraryKernel> regex_kernels() { return {kernel<match>("match_strings")}; }

}  // namespace pliant::library
