// Matching follows all the states of an automaton at once, so its time is linear in the text.
#include <algorithm>

#include "ops/library/families.h"
#include "ops/library/regex.h"
#include "ops/library/unicode.h"
#include "vm/run/kernel_host.h"
#include "vm/run/string_table.h"

namespace pliant::library {
namespace {

constexpr int64_t kNoMatch = -1;

bool is_in_set(char32_t c, const CharacterSet& set) {
  if (set.ignores_case) c = folded_case(c);
  const auto range = std::ranges::lower_bound(set.ranges, c, {}, &CharacterSet::Range::second);
  return range != set.ranges.end() && range->first <= c;
}

class RegexMatcher {
 public:
  void set_pattern(std::string_view pattern) {
    regex_ = parse_regex(pattern);
    found_.resize(regex_.lookaheads.size());
  }

  bool matches(std::string_view text) {
    read(text);
    return run(regex_.whole, nullptr);
  }

  // For each character of the text and for its end: where the longest match from there ends, or kNoMatch.
  const std::vector<int64_t>& longest_matches(std::string_view text) {
    read(text);
    run(regex_.whole, &ends_);
    return ends_;
  }

 private:
  using Kind = RegexState::Kind;

  // A match in the making. Of those that meet in a state, the one that ends last goes on.
  struct Path {
    int32_t state;
    int64_t end;
  };

  void read(std::string_view text) {
    text_ = code_points(text);
    for (size_t i = 0; i < found_.size(); ++i) {
      run(regex_.lookaheads[i], &ends_);
      found_[i].clear();
      for (const int64_t end : ends_) found_[i].push_back(end != kNoMatch);
    }
  }

  // Whether the whole text matches. With `ends`, a match may end anywhere, and this notes where for each start.
  bool run(const Automaton& automaton, std::vector<int64_t>* ends) {
    visits_.resize(std::max(visits_.size(), automaton.size() + 1));
    if (ends) ends->resize(text_.size() + 1);
    pending_ = {{0, std::ssize(text_)}};
    for (int64_t position = std::ssize(text_);; --position) {
      const int64_t end = spread(automaton, position);
      if (ends) (*ends)[position] = end;
      if (position == 0) return end != kNoMatch;
      if (ends) pending_.push_back({0, position - 1});
      for (auto path = readers_.rbegin(); path != readers_.rend(); ++path)
        if (is_in_set(text_[position - 1], regex_.sets[automaton[path->state].operand]))
          pending_.push_back({path->state + 1, path->end});
      if (pending_.empty()) return false;
    }
  }

  // Follows the pending paths, last first, to states that take a character. Gives the end of the one that is accepted.
  int64_t spread(const Automaton& automaton, size_t position) {
    ++step_;
    readers_.clear();
    int64_t accepted = kNoMatch;
    while (!pending_.empty()) {
      const auto [at, end] = pending_.back();
      pending_.pop_back();
      if (std::exchange(visits_[at], step_) == step_) continue;
      if (at == std::ssize(automaton)) {
        accepted = end;
        continue;
      }
      const RegexState& state = automaton[at];
      if (state.kind == Kind::character) readers_.push_back({at, end});
      if (state.kind == Kind::jump || state.kind == Kind::fork) pending_.push_back({at + state.operand, end});
      if (leads_to_next(state, position)) pending_.push_back({at + 1, end});
    }
    return accepted;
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

  Regex regex_;
  std::u32string text_;
  std::vector<std::vector<bool>> found_;  // For each lookahead and position, whether it matches there.
  std::vector<int64_t> ends_;
  std::vector<Path> pending_;
  std::vector<Path> readers_;
  std::vector<uint64_t> visits_;  // For each state, the last step that reached it.
  uint64_t step_ = 0;
};

void match(bool* matches, const int64_t* texts, const int64_t* pattern, int64_t count, const StringTable* table) {
  RegexMatcher matcher;
  matcher.set_pattern(table->text(*pattern));
  for (int64_t i = 0; i < count; ++i) matches[i] = matcher.matches(table->text(texts[i]));
}

// Adds to `tokens` the leftmost longest matches in `text`, or with `separates` what lies between them, if they have at
// least `shortest` characters.
void add_tokens(RegexMatcher& matcher, std::string_view text, bool separates, int64_t shortest,
                std::vector<std::string_view>& tokens) {
  const std::vector<int64_t>& ends = matcher.longest_matches(text);
  int64_t passed = 0;
  const auto pass_to = [&](int64_t position) {
    const std::string_view before = text;
    for (; passed < position; ++passed) {
      do text.remove_prefix(1);
      while (!text.empty() && (text[0] & 0xC0) == 0x80);  // The later bytes of a character.
    }
    return before.substr(0, before.size() - text.size());
  };
  const auto add = [&](int64_t begin, int64_t end) {
    pass_to(begin);
    if (end - begin >= shortest) tokens.push_back(pass_to(end));
  };
  int64_t rest = 0;
  for (int64_t at = 0; at < std::ssize(ends); ++at) {
    const int64_t end = ends[at];
    if (at < rest || end == kNoMatch || (!separates && end - at < shortest)) continue;
    separates ? add(rest, at) : add(at, end);
    rest = std::max(end, at + 1);
  }
  if (separates && rest < std::ssize(ends)) add(rest, std::ssize(ends) - 1);
}

// tokens[count, width], filled up with empty strings, and how many each text has, even if that is more. Each pattern
// is applied to the tokens of the one before it.
void tokenize(int64_t* tokens, int64_t* token_counts, const int64_t* texts, const int64_t* patterns, int64_t count,
              int64_t width, int64_t pattern_count, int64_t separates, int64_t shortest, StringTable* table) {
  std::vector<RegexMatcher> matchers(pattern_count);
  for (int64_t i = 0; i < pattern_count; ++i) matchers[i].set_pattern(table->text(patterns[i]));
  std::vector<std::string_view> found, coarser;
  for (int64_t i = 0; i < count; ++i) {
    found = {table->text(texts[i])};
    KernelHost::require_scratch(std::ssize(found[0]),
                                sizeof(char32_t) + sizeof(int64_t) + 2 * sizeof(std::string_view));
    for (RegexMatcher& matcher : matchers) {
      coarser.swap(found);
      found.clear();
      for (const std::string_view text : coarser) add_tokens(matcher, text, separates != 0, shortest, found);
    }
    token_counts[i] = std::ssize(found);
    for (int64_t k = 0; k < width; ++k) tokens[i * width + k] = table->intern(k < token_counts[i] ? found[k] : "");
  }
}

}  // namespace

std::vector<LibraryKernel> regex_kernels() {
  return {kernel<match>("match_strings"), kernel<tokenize>("tokenize_strings")};
}

}  // namespace pliant::library
