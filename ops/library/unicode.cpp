// String kernels that treat text as UTF-8.
#include "ops/library/unicode.h"

#include <clocale>
#include <cwctype>

#include "ops/library/families.h"
#include "vm/core/error.h"
#include "vm/core/made_once.h"
#include "vm/core/transcode.h"
#include "vm/run/string_table.h"

namespace pliant::library {
namespace {

locale_t open_unicode_locale() { return newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr); }

locale_t unicode_locale() {
  const auto unicode = made_once<open_unicode_locale>();
  if (!unicode) throw Error(ErrorCode::run, "changing the case of text needs the locale C.UTF-8, which is missing");
  return unicode;
}

void change_case(int64_t* changed, const int64_t* texts, int64_t count, int64_t to_upper, StringTable* table) {
  const auto unicode = unicode_locale();
  for (int64_t i = 0; i < count; ++i) {
    std::u32string text = code_points(table->text(texts[i]));
    for (char32_t& c : text) c = to_upper ? towupper_l(c, unicode) : towlower_l(c, unicode);
    changed[i] = table->intern(transcode<char>(text).value());
  }
}

}  // namespace

std::u32string code_points(std::string_view text) {
  std::optional<std::u32string> points = transcode<char32_t>(std::string(text));
  if (!points) throw Error(ErrorCode::run, "expected UTF-8, found {:?}", text.substr(0, 100));
  return *std::move(points);
}

char32_t folded_case(char32_t c) {
  // The Turkish letters whose other case is an ASCII one are not folded with it.
  constexpr char32_t kDottedCapitalI = 0x130, kDotlessSmallI = 0x131;
  const auto unicode = unicode_locale();
  return c == kDottedCapitalI || c == kDotlessSmallI ? c : towlower_l(towupper_l(c, unicode), unicode);
}

std::vector<LibraryKernel> unicode_kernels() { return {kernel<change_case>("change_case")}; }

}  // namespace pliant::library
