#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

// Regular expressions in RE2's syntax. Executables hold a pattern as text, so the runtime must read it, and RE2 itself
// would bring Abseil's shared libraries into every program that embeds the runtime.
namespace pliant::library {

struct CharacterSet {
  using Range = std::pair<char32_t, char32_t>;  // Inclusive.

  std::vector<Range> ranges;  // In order, and apart.
  bool ignores_case = false;  // If so, it is asked for a character's folded_case.
};

// A state of Thompson's automaton. It leads to the next state, unless its kind says otherwise.
struct RegexState {
  enum class Kind : uint8_t {
    character,  // Takes one that is in the set `operand`.
    jump,       // Leads `operand` states on.
    fork,       // Leads both to the next state and `operand` states on.
    // These lead on only where they hold.
    text_start,
    text_end,
    line_start,
    line_end,
    word_boundary,
    no_word_boundary,
    lookahead,  // Where the lookahead `operand` matches.
    no_lookahead,
  };

  Kind kind = Kind::character;
  int32_t operand = 0;
};

// It reads a text from its end to its start, since one such pass tells at every position whether a lookahead matches.
// It starts at its first state, and accepts past its last.
using Automaton = std::vector<RegexState>;

struct Regex {
  Automaton whole;
  std::vector<Automaton> lookaheads;  // Each may use those before it.
  std::vector<CharacterSet> sets;
};

// Throws an `unsupported` error for a pattern that is not valid, or that has a Unicode class such as \pL.
Regex parse_regex(std::string_view pattern);

}  // namespace pliant::library
