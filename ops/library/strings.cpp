// String kernels that treat text as bytes.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "ops/library/families.h"
#include "vm/core/error.h"
#include "vm/run/kernel_host.h"
#include "vm/run/string_table.h"

namespace pliant::library {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";

template <typename T>
void format_numbers(int64_t* texts, const T* numbers, int64_t count, StringTable* table) {
  for (int64_t i = 0; i < count; ++i) {
    std::string text = fmt::format("{}", numbers[i]);
    if (std::isnan(numbers[i])) text = "NaN";
    if (std::isinf(numbers[i])) text = numbers[i] > 0 ? "INF" : "-INF";
    texts[i] = table->intern(text);
  }
}

void format_fixed(int64_t* texts, const float* numbers, int64_t count, StringTable* table) {
  for (int64_t i = 0; i < count; ++i) texts[i] = table->intern(fmt::format("{:f}", numbers[i]));
}

template <typename T>
bool parse_whole(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

template <typename T>
void parse_numbers(T* numbers, const int64_t* texts, int64_t count, const StringTable* table) {
  for (int64_t i = 0; i < count; ++i) {
    std::string_view text = table->text(texts[i]);
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(kSpaces) + 1));
    if (text.starts_with('+')) text.remove_prefix(1);
    if (parse_whole(text, numbers[i])) continue;
    // Such as 2.5 for an integer, or 1e60 for an f32.
    long double wide = 0;
    if (!parse_whole(text, wide))
      throw Error(ErrorCode::run, "expected a number, found {:?}", table->text(texts[i]).substr(0, 100));
    numbers[i] = std::is_integral_v<T> ? saturating_integer<T>(wide) : static_cast<T>(wide);
  }
}

void join(int64_t* joined, const int64_t* first, const int64_t* second, int64_t count, StringTable* table) {
  for (int64_t i = 0; i < count; ++i) joined[i] = table->join(first[i], second[i]);
}

// Numbers that are in the order of the texts.
void rank(int64_t* ranks, const int64_t* texts, int64_t count, const StringTable* table) {
  KernelHost::require_scratch(count, sizeof(int64_t));
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::string_view(table->text(texts[i])); });
  for (int64_t i = 0; i < count; ++i)
    ranks[order[i]] = i > 0 && texts[order[i]] == texts[order[i - 1]] ? ranks[order[i - 1]] : i;
}

// As Python's str.split: an empty delimiter stands for any run of spaces.
std::vector<std::string_view> split(std::string_view text, std::string_view delimiter, int64_t most_cuts) {
  std::vector<std::string_view> parts;
  for (;;) {
    if (delimiter.empty()) text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    if (delimiter.empty() && text.empty()) return parts;
    size_t cut = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (std::ssize(parts) == most_cuts) cut = std::string_view::npos;
    parts.push_back(text.substr(0, cut));
    if (cut == std::string_view::npos) return parts;
    text.remove_prefix(cut + delimiter.size());
  }
}

// parts[count, width], filled up with empty strings, and how many parts each text has, even if that is more.
void split_each(int64_t* parts, int64_t* part_counts, const int64_t* texts, const int64_t* delimiter, int64_t count,
                int64_t width, int64_t most_cuts, StringTable* table) {
  for (int64_t i = 0; i < count; ++i) {
    const auto found = split(table->text(texts[i]), table->text(*delimiter), most_cuts);
    part_counts[i] = std::ssize(found);
    for (int64_t k = 0; k < width; ++k) parts[i * width + k] = table->intern(k < part_counts[i] ? found[k] : "");
  }
}

}  // namespace

std::vector<LibraryKernel> string_kernels() {
  return {kernel<format_numbers<float>>("format_f32"),
          kernel<format_numbers<double>>("format_f64"),
          kernel<format_numbers<int64_t>>("format_i64"),
          kernel<format_numbers<uint64_t>>("format_u64"),
          kernel<format_fixed>("format_fixed_f32"),
          kernel<parse_numbers<float>>("parse_f32"),
          kernel<parse_numbers<double>>("parse_f64"),
          kernel<parse_numbers<int64_t>>("parse_i64"),
          kernel<parse_numbers<uint64_t>>("parse_u64"),
          kernel<join>("join_strings"),
          kernel<rank>("rank_strings"),
          kernel<split_each>("split_strings")};
}

}  // namespace pliant::library
