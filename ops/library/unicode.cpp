// String kernels that treat text as UTF-8.
#include "ops/library/unicode.h"

#include <clocale>
#include <cwctype>
#include <regex>

#include "ops/library/families.h"
#include "vm/core/error.h"
#include "vm/core/made_once.h"
#include "vm/core/transcode.h"
#include "vm/run/string_table.h"

namespace pliant::library {
namespace {

constexpr size_t kMaxPatternLength = 2000;

std::wstring decode(std::string_view text) {
  const std::optional<std::u32string> points = transcode<char32_t>(std::string(text));
  if (!points) throw Error(ErrorCode::run, "expected UTF-8, found {:?}", text.substr(0, 100));
  return {points->begin(), points->end()};
}

std::string encode(const std::wstring& text) {
  return transcode<char>(std::u32string(text.begin(), text.end())).value();
}

locale_t open_unicode_locale() { return newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr); }

void change_case(int64_t* changed, const int64_t* texts, int64_t count, int64_t to_upper, StringTable* table) {
  const auto unicode = made_once<open_unicode_locale>();
  if (!unicode) throw Error(ErrorCode::run, "changing the case of text needs the locale C.UTF-8, which is missing");
  for (int64_t i = 0; i < count; ++i) {
    std::wstring text = decode(table->text(texts[i]));
    for (wchar_t& c : text) c = static_cast<wchar_t>(to_upper ? towupper_l(c, unicode) : towlower_l(c, unicode));
    changed[i] = table->intern(encode(text));
  }
}

// RE2's syntax as ECMAScript's, where the two have the same meaning.
std::wstring translated(const std::wstring& pattern) {
  constexpr std::wstring_view kSharedEscapes = L"bBdDwWfnrtvx";
  std::wstring result;
  size_t class_start = std::wstring::npos;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const wchar_t c = pattern[i], next = pattern[i + 1];
    const bool is_in_class = class_start != std::wstring::npos;
    if (c == L'\\' && (next == L's' || next == L'S')) {
      // To RE2 a vertical tab is no space, and a dash after a set starts no range.
      ++i;
      if (!is_in_class)
        result += next == L's' ? LR"([ \t\n\f\r])" : LR"([\v\S])";
      else
        result += next == L's' ? LR"( \t\n\f\r)" : LR"(\v\S)";
      if (is_in_class && pattern[i + 1] == L'-') result += L'\\';
    } else if (c == L'\\') {
      if (std::iswalnum(next) && kSharedEscapes.find(next) == std::wstring_view::npos)
        throw std::runtime_error(fmt::format("it has the escape \\{}", static_cast<char>(next)));
      result += pattern.substr(i++, 2);
    } else if (is_in_class && c == L'[' && next == L':' && pattern.find(L":]", i) != std::wstring::npos) {
      const size_t last = pattern.find(L":]", i) + 1;
      result += pattern.substr(i, last + 1 - i);
      i = last;
    } else if (is_in_class) {
      if (c == L']' && i != class_start) class_start = std::wstring::npos;
      if (c == L'[' || (c == L']' && i == class_start)) result += L'\\';
      result += c;
    } else {
      if (c == L'[') class_start = i + 1 + (next == L'^');
      result += c == L'.' ? std::wstring(L"[^\\n]") : std::wstring(1, c);
    }
  }
  return result;
}

std::wregex compile(std::string_view pattern) {
  try {
    if (pattern.size() > kMaxPatternLength)
      throw std::runtime_error(fmt::format("it is longer than {} bytes", kMaxPatternLength));
    // Without this flag, matching backtracks and recurses once for each character of the text.
    return std::wregex(translated(decode(pattern)), std::regex::nosubs | std::regex_constants::__polynomial);
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::unsupported, "the pattern {:?} is not supported: {}", pattern.substr(0, 100), error.what());
  }
}

void match(bool* matches, const int64_t* texts, const int64_t* pattern, int64_t count, const StringTable* table) {
  const std::wregex expression = compile(table->text(*pattern));
  for (int64_t i = 0; i < count; ++i) matches[i] = std::regex_match(decode(table->text(texts[i])), expression);
}

}  // namespace

void check_pattern(std::string_view pattern) { compile(pattern); }

std::vector<LibraryKernel> unicode_kernels() {
  return {kernel<change_case>("change_case"), kernel<match>("match_strings")};
}

}  // namespace pliant::library
