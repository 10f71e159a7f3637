#include "compiler/codegen/loops/small_matmul.h"

#include <algorithm>
#include <bit>

#include "compiler/codegen/loops/statements.h"
#include "compiler/codegen/memory_access.h"
#include "ops/matrix/matrix_kernels.h"
#include "vm/core/arithmetic.h"

namespace pliant::codegen {
namespace {

using matrix::kPanelWidth;

// The arguments that ops/matrix/matrix_kernels.h lists.
enum MatmulSlot : uint8_t { kC, kA, kPacked, kAddend, kM, kN, kK, kCStride, kAStride, kAddendStride, kMatmulSlots };
enum PackSlot : uint8_t { kPanels, kB, kRows, kColumns, kRowStride, kColumnStride, kPackSlots };

// Larger weights leave the first-level cache, where the runtime's kernels know better how to read them.
constexpr int64_t kMostWeights = 4096, kMostPacked = 256;
// Each row here loads all the weights again.
constexpr int64_t kMostFlops = 16384;
constexpr size_t kMostSums = 8, kMostRows = 4;
constexpr int64_t kMostTransposed = 64;
constexpr int64_t kMostUnrolled = 128;  // Multiply-adds.

bool is_pack(std::string_view kernel) { return kernel == matrix::kPack || kernel == matrix::kBatchedPack; }
bool is_matmul(std::string_view kernel) { return kernel == matrix::kMatmul || kernel == matrix::kBatchedMatmul; }

// Columns that share a vector.
struct Columns {
  int64_t first;
  LaneGroup group;
};

std::vector<Columns> columns_of(Value count, VectorStyle style) {
  std::vector<Columns> all;
  const int64_t total = *count.known_integer();
  for (int64_t first = 0; first < total; first += style.lanes) {
    const auto used = static_cast<unsigned>(std::min<int64_t>(style.lanes, total - first));
    all.push_back({first, {static_cast<int>(std::bit_ceil(used)), like(count, used)}});
  }
  return all;
}

Access access_to(Value address, Value start, Value stride, const Columns& columns, VectorStyle style) {
  const Value first = start + stride * columns.first;
  return {address, {first, columns.group.width > 1 ? stride : Value()}, DType::f32, columns.group, style};
}

Value packed_index(Value depth, Value k, int64_t column) {
  return (depth * (column / kPanelWidth) + k) * kPanelWidth + column % kPanelWidth;
}

void emit_pack(const Values& x, VectorStyle style) {
  const int64_t padded = (*x[kColumns].known_integer() + kPanelWidth - 1) / kPanelWidth * kPanelWidth;
  const std::vector<Columns> all = columns_of(x[kColumns], style);
  repeat(like(x[kRows], 0), x[kRows], 1, {}, Unroll::yes, [&](Value k, const Values&) {
    int64_t done = 0;
    const auto append = [&](Value part) {
      write({x[kPanels], packed_index(x[kRows], k, done), DType::f32}, part);
      done += part.lanes();
    };
    for (const Columns& columns : all)
      append(emit_load(access_to(x[kB], k * x[kRowStride], x[kColumnStride], columns, style)));
    while (done < padded) append(constant(k, DType::f32, 0, std::min<int>(done & -done, style.lanes)));
    return Values{};
  });
}

// The sums of `height` rows from `first` on, for the columns of a tile.
void emit_sums(const Values& x, Value first, int64_t height, std::span<const Columns> tile, VectorStyle style) {
  const Value one = like(first, 1);
  Values sums;
  for (int64_t row = 0; row < height; ++row)
    for (const Columns& columns : tile)
      sums.push_back(x[kAddend].known_integer() == 0
                         ? constant(first, DType::f32, 0, columns.group.width)
                         : emit_load(access_to(x[kAddend], (first + row) * x[kAddendStride], one, columns, style)));
  const bool is_short = *x[kK].known_integer() * std::ssize(sums) <= kMostUnrolled;
  sums = repeat(like(first, 0), x[kK], 1, sums, is_short ? Unroll::yes : Unroll::no, [&](Value k, Values totals) {
    auto total = totals.begin();
    for (int64_t row = 0; row < height; ++row) {
      const Value factor = read({x[kA], (first + row) * x[kAStride] + k, DType::f32});
      for (const auto& [column, group] : tile) {
        *total = fma(factor, read({x[kPacked], packed_index(x[kK], k, column), DType::f32}, group.width), *total);
        ++total;
      }
    }
    return totals;
  });
  auto sum = sums.begin();
  for (int64_t row = 0; row < height; ++row)
    for (const Columns& columns : tile)
      emit_store(access_to(x[kC], (first + row) * x[kCStride], one, columns, style), {*sum++});
}

// Swaps rows and columns of a square of vectors. Each round pairs the first half of them with the second.
Values transposed(Values rows) {
  const int size = static_cast<int>(rows.size());
  for (int round = 1; round < size; round *= 2) {
    Values mixed;
    for (int i = 0; i < size; ++i) {
      std::vector<int> lanes(size);
      for (int lane = 0; lane < size; ++lane) lanes[lane] = lane % 2 * size + i % 2 * size / 2 + lane / 2;
      mixed.push_back(pick_lanes(rows[i / 2], rows[i / 2 + size / 2], lanes));
    }
    rows = std::move(mixed);
  }
  return rows;
}

// For a single column, each lane takes one of the rows from `first` on.
void emit_sums_by_row(const Values& x, Value first, VectorStyle style) {
  const Value one = like(first, 1);
  const Columns rows{0, {style.lanes, like(first, style.lanes)}};
  Value sums = x[kAddend].known_integer() == 0
                   ? constant(first, DType::f32, 0, style.lanes)
                   : emit_load(access_to(x[kAddend], first * x[kAddendStride], x[kAddendStride], rows, style));
  for (Columns terms : columns_of(x[kK], style)) {
    terms.group.width = style.lanes;
    Values square;
    for (int row = 0; row < style.lanes; ++row)
      square.push_back(emit_load(access_to(x[kA], (first + row) * x[kAStride], one, terms, style)));
    square = transposed(std::move(square));
    for (int64_t k = 0; k < terms.group.count.known_integer(); ++k)
      sums = fma(square[k], read({x[kPacked], packed_index(x[kK], like(one, terms.first + k), 0), DType::f32}), sums);
  }
  emit_store(access_to(x[kC], first * x[kCStride], x[kCStride], rows, style), {sums});
}

void emit_matmul(const Values& x, VectorStyle style) {
  const int64_t depth = *x[kK].known_integer();
  const bool is_column = x[kN].known_integer() == 1 && depth >= style.lanes / 2 && depth <= kMostTransposed;
  const Value by_row = like(x[kM], is_column ? x[kM].known_integer().value_or(0) & -style.lanes : 0);
  loop(like(by_row, 0), by_row, style.lanes, {}, [&](Value first, const Values&) {
    emit_sums_by_row(x, first, style);
    return Values{};
  });

  const std::vector<Columns> all = columns_of(x[kN], style);
  const int64_t terms_in_row = depth * std::ssize(all);
  const bool is_short = x[kM].known_integer().value_or(saturating::kMax) <= kMostUnrolled / terms_in_row;
  const auto emit_rows = [&](Value begin, Value end, int64_t height) {
    repeat(begin, end, height, {}, is_short ? Unroll::yes : Unroll::no, [&](Value row, const Values&) {
      for (size_t first = 0; first < all.size(); first += kMostSums)
        emit_sums(x, row, height, std::span(all).subspan(first, std::min(kMostSums, all.size() - first)), style);
      return Values{};
    });
  };
  // Each sum waits for its last term, so a row with few of them needs the company of others.
  const auto height = static_cast<int64_t>(std::clamp<size_t>(std::bit_floor(kMostSums / all.size()), 1, kMostRows));
  const Value single = height == 1 ? by_row : x[kM] - ((x[kM] - by_row) & (height - 1));
  if (height > 1) emit_rows(by_row, single, height);
  emit_rows(single, x[kM], 1);
}

}  // namespace

std::optional<int64_t> small_matmul_limit(std::string_view kernel, std::span<const std::optional<int64_t>> known) {
  if (!is_pack(kernel) && !is_matmul(kernel)) return std::nullopt;
  const int64_t depth = (is_pack(kernel) ? known[kRows] : known[kK]).value_or(0);
  const int64_t columns = (is_pack(kernel) ? known[kColumns] : known[kN]).value_or(0);
  const int64_t most = is_pack(kernel) ? kMostPacked : kMostWeights;
  if (depth <= 0 || columns <= 0 || saturating::mul(depth, columns) > most) return std::nullopt;
  return kMostFlops;
}

void emit_small_matmul(std::string_view kernel, Values arguments, VectorStyle style) {
  const size_t own = is_pack(kernel) ? size_t{kPackSlots} : size_t{kMatmulSlots}, addresses = is_pack(kernel) ? 2 : 4;
  if (arguments.size() == own) return is_pack(kernel) ? emit_pack(arguments, style) : emit_matmul(arguments, style);
  // The outermost batch axis.
  const auto axis = arguments.begin() + std::ptrdiff_t(own);
  loop(like(*axis, 0), *axis, 1, {}, [&](Value item, const Values&) {
    Values inner = arguments;
    for (size_t i = 0; i < addresses; ++i)
      if (!inner[i].is_constant()) inner[i] = advanced(inner[i], item * arguments[own + 1 + i] * sizeof(float));
    inner.erase(inner.begin() + std::ptrdiff_t(own), inner.begin() + std::ptrdiff_t(own + 1 + addresses));
    emit_small_matmul(kernel, std::move(inner), style);
    return Values{};
  });
}

}  // namespace pliant::codegen
