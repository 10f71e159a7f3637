// From a pattern to an automaton. Jumps are relative, so the states of a part can be copied, and no tree is needed.
#include <algorithm>
#include <optional>

#include "ops/library/regex.h"
#include "ops/library/unicode.h"
#include "vm/core/error.h"
#include "vm/core/transcode.h"

namespace pliant::library {
namespace {

constexpr size_t kLongestPattern = 2000;
constexpr int64_t kMostRepeatedStates = 200'000;
constexpr char32_t kLastCodePoint = 0x10FFFF, kLastWithCase = 0x1FFFF;

using Ranges = std::vector<CharacterSet::Range>;

// Each pair of characters is a range. The last three are those of \d, \s and \w.
using namespace std::string_view_literals;
constexpr std::pair<std::u32string_view, std::string_view> kNamedSets[] = {
    {U"alnum", "09AZaz"},
    {U"alpha", "AZaz"},
    {U"ascii", "\0\x7F"sv},
    {U"blank", "\t\t  "},
    {U"cntrl", "\0\x1F\x7F\x7F"sv},
    {U"digit", "09"},
    {U"graph", "!~"},
    {U"lower", "az"},
    {U"print", " ~"},
    {U"punct", "!/:@[`{~"},
    {U"space", "\t\r  "},
    {U"upper", "AZ"},
    {U"word", "09AZ__az"},
    {U"xdigit", "09AFaf"},
    {U"d", "09"},
    {U"s", "\t\n\f\r  "},
    {U"w", "09AZ__az"},
};

Ranges merged(Ranges ranges) {
  std::ranges::sort(ranges);
  Ranges result;
  for (const auto& [first, last] : ranges) {
    if (result.empty() || first > result.back().second + 1)
      result.emplace_back(first, last);
    else
      result.back().second = std::max(result.back().second, last);
  }
  return result;
}

Ranges complement(const Ranges& ranges) {
  Ranges result;
  char32_t next = 0;
  for (const auto& [first, last] : merged(ranges)) {
    if (first > next) result.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= kLastCodePoint) result.emplace_back(next, kLastCodePoint);
  return result;
}

void append_states(Automaton& to, const Automaton& more) { to.insert(to.end(), more.begin(), more.end()); }

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern) {}

  Regex run() {
    if (pattern_.size() > kLongestPattern) fail(fmt::format("it is longer than {} bytes", kLongestPattern));
    const std::optional<std::u32string> points = transcode<char32_t>(std::string(pattern_));
    if (!points) fail("it is not UTF-8");
    for (rest_ = *points; !rest_.empty();) parse_next();
    if (groups_.size() > 1) fail("it lacks a )");
    regex_.whole = joined(groups_.back());
    return std::move(regex_);
  }

 private:
  using Kind = RegexState::Kind;

  struct Flags {
    bool ignores_case = false;
    bool is_multiline = false;
    bool dot_takes_newline = false;
  };
  struct Group {
    Flags flags;
    std::optional<Kind> lookahead;
    std::vector<std::vector<Automaton>> choices{1};  // Each is a sequence of parts.
  };
  struct Counts {
    int64_t least;
    std::optional<int64_t> most;
  };

  [[noreturn]] void fail(std::string_view reason) const {
    throw Error(ErrorCode::unsupported, "the pattern {:?} is not supported: {}", pattern_.substr(0, 100), reason);
  }

  bool accept(std::u32string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  char32_t take() {
    if (rest_.empty()) fail("it ends too soon");
    const char32_t c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  // Nothing if there is no digit. A number that is too large for any use stops growing.
  std::optional<int64_t> accept_number(size_t base, size_t most_digits = kLongestPattern) {
    std::optional<int64_t> value;
    for (; most_digits > 0 && !rest_.empty(); --most_digits, take()) {
      const size_t digit = std::min(U"0123456789abcdef"sv.find(rest_[0]), U"0123456789ABCDEF"sv.find(rest_[0]));
      if (digit >= base) break;
      value = std::min<size_t>(value.value_or(0) * base + digit, INT32_MAX);
    }
    return value;
  }

  Flags& flags() { return groups_.back().flags; }
  std::vector<Automaton>& parts() { return groups_.back().choices.back(); }
  void add_state(Kind kind, size_t operand = 0) { parts().push_back({{kind, static_cast<int32_t>(operand)}}); }

  void parse_next() {
    if (const std::optional<Counts> counts = accept_counts()) return repeat_last_part(*counts);
    if (accept(U"(")) return open_group();
    if (accept(U")")) return close_group();
    if (accept(U"|")) return groups_.back().choices.push_back({});
    if (accept(U"^")) return add_state(flags().is_multiline ? Kind::line_start : Kind::text_start);
    if (accept(U"$")) return add_state(flags().is_multiline ? Kind::line_end : Kind::text_end);
    if (accept(U"\\A")) return add_state(Kind::text_start);
    if (accept(U"\\z")) return add_state(Kind::text_end);
    if (accept(U"\\b")) return add_state(Kind::word_boundary);
    if (accept(U"\\B")) return add_state(Kind::no_word_boundary);
    if (accept(U".")) return add_set(complement(flags().dot_takes_newline ? Ranges() : Ranges{{'\n', '\n'}}));
    if (accept(U"[")) return add_set(parse_brackets());
    if (const std::optional<Ranges> set = accept_escaped_set()) return add_set(*set);
    if (!accept(U"\\Q")) return add_character(parse_character());
    while (!rest_.empty() && !accept(U"\\E")) add_character(take());
  }

  // Groups.

  void open_group() {
    Group group{.flags = flags()};
    if (accept(U"?=")) {
      group.lookahead = Kind::lookahead;
    } else if (accept(U"?!")) {
      group.lookahead = Kind::no_lookahead;
    } else if (accept(U"?<=") || accept(U"?<!")) {
      fail("it looks behind");
    } else if (accept(U"?P<") || accept(U"?<")) {
      while (!accept(U">")) take();
    } else if (accept(U"?")) {
      group.flags = parse_flags();
      if (take() == ')') {
        flags() = group.flags;
        return;
      }
    }
    groups_.push_back(std::move(group));
  }

  Flags parse_flags() {
    Flags changed = flags();
    for (bool value = true; !rest_.starts_with(':') && !rest_.starts_with(')');) {
      switch (take()) {
        case '-': value = false; break;
        case 'i': changed.ignores_case = value; break;
        case 'm': changed.is_multiline = value; break;
        case 's': changed.dot_takes_newline = value; break;
        case 'U': break;  // Which match is preferred does not decide whether there is one.
        default: fail("it has a flag other than i, m, s and U");
      }
    }
    return changed;
  }

  void close_group() {
    if (groups_.size() == 1) fail("it lacks a (");
    Automaton states = joined(groups_.back());
    const std::optional<Kind> lookahead = groups_.back().lookahead;
    groups_.pop_back();
    if (!lookahead) return parts().push_back(std::move(states));
    add_state(*lookahead, regex_.lookaheads.size());
    regex_.lookaheads.push_back(std::move(states));
  }

  static Automaton joined(const Group& group) {
    Automaton states;
    std::vector<size_t> exits;
    for (const std::vector<Automaton>& choice : group.choices) {
      const bool is_last = &choice == &group.choices.back();
      const size_t fork = states.size();
      if (!is_last) states.push_back({Kind::fork});
      std::for_each(choice.rbegin(), choice.rend(), [&](const Automaton& part) { append_states(states, part); });
      if (is_last) break;
      exits.push_back(states.size());
      states.push_back({Kind::jump});
      states[fork].operand = static_cast<int32_t>(states.size() - fork);
    }
    for (const size_t exit : exits) states[exit].operand = static_cast<int32_t>(states.size() - exit);
    return states;
  }

  // Repeats.

  std::optional<Counts> accept_counts() {
    if (accept(U"*")) return Counts{0, std::nullopt};
    if (accept(U"+")) return Counts{1, std::nullopt};
    if (accept(U"?")) return Counts{0, 1};
    // Braces that hold anything but counts stand for themselves.
    const std::u32string_view start = rest_;
    const auto accept_count = [&] { return accept(U"0") ? 0 : accept_number(10); };
    if (const std::optional<int64_t> least = accept(U"{") ? accept_count() : std::nullopt) {
      const std::optional<int64_t> most = accept(U",") ? accept_count() : least;
      if (accept(U"}")) return Counts{*least, most};
    }
    rest_ = start;
    return std::nullopt;
  }

  void repeat_last_part(const Counts& counts) {
    accept(U"?");  // A lazy repeat matches the same texts.
    if (parts().empty()) fail("a repeat has nothing before it");
    const int64_t copies = counts.most.value_or(std::max<int64_t>(counts.least, 1));
    if (copies < counts.least) fail("a repeat's counts are in the wrong order");
    const Automaton part = std::exchange(parts().back(), {});
    const auto length = static_cast<int32_t>(part.size());
    repeated_states_ += std::max<int64_t>(copies - 1, 0) * std::max(length, 1) + copies - counts.least;
    if (repeated_states_ > kMostRepeatedStates)
      fail(fmt::format("its repeats make more than {} states", kMostRepeatedStates));
    Automaton& states = parts().back();
    for (int64_t i = 0; i < copies; ++i) {
      const int64_t to_end = (copies - i) * (length + 1) + (counts.most ? 0 : 1);
      if (i >= counts.least) states.push_back({Kind::fork, static_cast<int32_t>(to_end)});
      append_states(states, part);
    }
    if (!counts.most) states.push_back({Kind::fork, -length});
  }

  // Characters.

  void add_set(const Ranges& ranges) {
    add_state(Kind::character, regex_.sets.size());
    regex_.sets.push_back({merged(ranges), flags().ignores_case});
  }

  void add_character(char32_t c) {
    Ranges ranges;
    add_range(ranges, c, c);
    add_set(ranges);
  }

  void add_range(Ranges& ranges, char32_t first, char32_t last) {
    ranges.emplace_back(first, last);
    for (char32_t c = first; flags().ignores_case && c <= std::min(last, kLastWithCase); ++c)
      if (const char32_t folded = folded_case(c); folded < first || folded > last) ranges.emplace_back(folded, folded);
  }

  Ranges named_set(std::u32string_view name, bool is_negated) {
    const auto* found = std::ranges::find_if(kNamedSets, [&](const auto& set) { return set.first == name; });
    if (found == std::end(kNamedSets)) fail("it names a class of characters that does not exist");
    Ranges ranges;
    for (size_t i = 0; i < found->second.size(); i += 2) add_range(ranges, found->second[i], found->second[i + 1]);
    return is_negated ? complement(ranges) : ranges;
  }

  std::optional<Ranges> accept_escaped_set() {
    constexpr std::u32string_view kLetters = U"dswDSW";
    const size_t letter = rest_.size() > 1 && rest_[0] == '\\' ? kLetters.find(rest_[1]) : kLetters.npos;
    if (letter == kLetters.npos) return std::nullopt;
    rest_.remove_prefix(2);
    return named_set(kLetters.substr(letter % 3, 1), letter >= 3);
  }

  std::optional<Ranges> accept_set_in_brackets() {
    if (!rest_.starts_with(U"[:") || rest_.find(U":]", 2) == rest_.npos) return accept_escaped_set();
    accept(U"[:");
    const bool is_negated = accept(U"^");
    const std::u32string_view name = rest_.substr(0, rest_.find(U":]"));
    rest_.remove_prefix(name.size() + 2);
    return named_set(name, is_negated);
  }

  Ranges parse_brackets() {
    const bool is_negated = accept(U"^");
    Ranges ranges;
    for (bool is_first = true; is_first || !accept(U"]"); is_first = false) {
      if (const std::optional<Ranges> set = accept_set_in_brackets()) {
        ranges.insert(ranges.end(), set->begin(), set->end());
        continue;
      }
      const char32_t first = parse_character();
      const char32_t last = !rest_.starts_with(U"-]") && accept(U"-") ? parse_character() : first;
      if (last < first) fail("a range's ends are in the wrong order");
      add_range(ranges, first, last);
    }
    return is_negated ? complement(ranges) : ranges;
  }

  char32_t parse_character() {
    if (!accept(U"\\")) return take();
    const size_t before = rest_.size();
    if (const std::optional<int64_t> octal = accept_number(8, 3)) {
      if (*octal != 0 && before - rest_.size() == 1) fail("it has a back-reference");
      return *octal;
    }
    const char32_t c = take();
    if (c == 'x') return parse_hexadecimal();
    if (const size_t control = U"abfnrtv"sv.find(c); control != rest_.npos) return U"\a\b\f\n\r\t\v"[control];
    if ((c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z'))
      fail(fmt::format("it has the escape \\{}", static_cast<char>(c)));
    return c;
  }

  char32_t parse_hexadecimal() {
    const size_t before = rest_.size();
    const bool has_braces = accept(U"{");
    const std::optional<int64_t> value = has_braces ? accept_number(16) : accept_number(16, 2);
    if (!value || *value > kLastCodePoint || !(has_braces ? accept(U"}") : before - rest_.size() == 2))
      fail("\\x takes two hexadecimal digits, or a code point in braces");
    return *value;
  }

  std::string_view pattern_;
  std::u32string_view rest_;
  std::vector<Group> groups_{1};  // Those that are open, of which the first is the whole pattern.
  int64_t repeated_states_ = 0;
  Regex regex_;
};

}  // namespace

Regex parse_regex(std::string_view pattern) { return RegexParser(pattern).run(); }

}  // namespace pliant::library
