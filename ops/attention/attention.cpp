// Attention, a block of keys at a time. Each query keeps its largest score, its total and its weighted sum so far.
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>

#include "ops/attention/matrices.h"
#include "ops/matrix/families.h"
#include "ops/matrix/scratch.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kScoringArgument = 38;
// With more queries than these, packing the keys and values pays.
constexpr int64_t kMostUnpackedQueries = 4;
// These size the blocks for any CPU's second-level cache, since the bits of a result depend on the blocks of keys.
constexpr int64_t kKeyBlockElements = 32768, kQueryGroupElements = 49152, kMostBlocksInGroup = 32;
constexpr int64_t kFewestMaskedKeys = 33;

int64_t whole_panels(int64_t count) { return ceil_div(count, kPanelWidth) * kPanelWidth; }
Span overlap(Span a, Span b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

class Attention {
 public:
  Attention(const Backends& backends, const Slot* x, const Slot* strides, const Stop& stop)
      : backend_(backends.floats),
        routines_(*backends.routines),
        stop_(stop),
        result_(x[0], strides, 1),
        queries_(x[1], strides, 2),
        keys_(x[2], strides, 2),
        values_(x[3], strides, 2),
        sinks_(x[4], strides, 0),
        batch_sizes_{x[5].integer, x[6].integer, x[7].integer},
        m_(x[8].integer),
        n_(x[9].integer),
        width_(x[10].integer),
        value_width_(x[11].integer),
        has_half_keys_(strides[0].integer != 0),
        has_half_values_(strides[1].integer != 0),
        empty_rows_(static_cast<EmptyRows>(strides[2].integer)),
        mask_axes_(n_ < kFewestMaskedKeys ? kNoMask : strides[3].integer),
        scoring_(x + kScoringArgument, stop) {}

  void run(Span shares) {
    if (m_ <= 0 || value_width_ <= 0 || std::ranges::min(batch_sizes_) <= 0) return;
    const bool shares_keys = keys_.batch_strides[2] == 0 && values_.batch_strides[2] == 0;
    group_ = shares_keys ? batch_sizes_[2] : 1;
    block_heads_ = std::clamp<int64_t>(kMostBlockQueries / m_, 1, group_);
    block_rows_ = block_heads_ * std::min(m_, kMostBlockQueries);
    query_blocks_ = ceil_div(m_, kMostBlockQueries);
    const int64_t blocks = ceil_div(group_, block_heads_) * query_blocks_, heads = batch_sizes_[2] / group_;
    const int64_t units = batch_sizes_[0] * batch_sizes_[1] * heads * blocks;
    const Span part = share_of(shares, units);
    if (part.size() == 0) return;

    const int64_t widths = width_ + value_width_;
    const int64_t most_blocks =
        std::clamp<int64_t>(kQueryGroupElements / kMostBlockQueries / widths, 4, kMostBlocksInGroup);
    take_scratch(std::min(blocks, most_blocks), std::clamp<int64_t>(kKeyBlockElements / widths / 64, 1, 8) * 64);
    const int64_t first = part.begin / blocks;
    batch_ = {first / heads / batch_sizes_[1], first / heads % batch_sizes_[1], first % heads * group_};
    forget_masks();
    for (int64_t start = first * blocks; start < part.end; start += blocks, next_keys()) {
      const Span own = overlap({0, blocks}, {part.begin - start, part.end - start});
      const int64_t together = even_block(own.size(), most_blocks, 1);
      for (int64_t block = own.begin; block < own.end; block += together)
        attend({block, std::min(block + together, own.end)});
    }
  }

 private:
  // A block of queries while it meets the keys.
  struct Block : QueryBlock {
    Span visible;
    float ceiling;
    float *queries_copy, *sums, *largest, *totals;
  };

  void take_scratch(int64_t blocks, int64_t most_keys) {
    key_block_ = most_keys;
    packs_ =
        m_ > kMostUnpackedQueries || values_.column_stride != 1 || (keys_.column_stride != 1 && keys_.row_stride != 1);
    const int64_t keys = std::min(most_keys, whole_panels(n_)), rows = blocks * block_rows_;
    score_stride_ = keys + kPanelWidth;
    float* masks = nullptr;
    share_scratch({{&query_copies_, rows * width_},
                   {&sums_, rows * value_width_},
                   {&largest_, rows},
                   {&totals_, rows},
                   {&scores_, block_rows_ * score_stride_},
                   {&part_, block_rows_ * value_width_},
                   {&packed_keys_, packs_ ? keys * width_ : 0},
                   {&packed_values_, packs_ ? keys * whole_panels(value_width_) : 0},
                   {&wide_keys_, has_half_keys_ ? keys * width_ : 0},
                   {&wide_values_, has_half_values_ ? keys * value_width_ : 0},
                   {&masks, query_blocks_ * int64_t{sizeof(std::optional<VisibleKeys>)} / kFloat}});
    known_masks_ = reinterpret_cast<std::optional<VisibleKeys>*>(masks);
  }

  void forget_masks() { std::uninitialized_default_construct_n(known_masks_, query_blocks_); }

  void next_keys() {
    int axis = kAttentionBatchAxes - 1;
    for (batch_[axis] += group_; axis > 0 && batch_[axis] == batch_sizes_[axis]; ++batch_[--axis]) batch_[axis] = 0;
    if (axis < mask_axes_) forget_masks();
    largest_key_.reset();
  }

  void attend(Span numbers) {
    for (int axis = 0; axis < kAttentionBatchAxes; ++axis) scoring_.set_batch(axis, batch_[axis]);
    std::array<Block, kMostBlocksInGroup> room;
    const std::span blocks = std::span(room).first(numbers.size());
    for (int64_t i = 0; i < numbers.size(); ++i) blocks[i] = prepared(numbers.begin + i, i * block_rows_);
    meet_keys(blocks);
    // A row that sees only hidden keys, say, does give those a weight.
    for (Block& block : blocks) {
      const auto outweighs_hidden = [&](float largest) { return block.ceiling - largest < -kSoftmaxReach; };
      if (block.ceiling == -HUGE_VALF || std::all_of(block.largest, block.largest + block.rows(), outweighs_hidden))
        continue;
      block.visible = {0, n_};
      meet_keys({&block, 1});
    }
    for (const Block& block : blocks) write_results(block);
  }

  template <typename Visit>
  void for_each_row(const QueryBlock& block, Visit visit) const {
    int64_t row = 0;
    for (int64_t head = block.heads.begin; head < block.heads.end; ++head)
      for (int64_t query = block.queries.begin; query < block.queries.end; ++query)
        visit(row++, BatchIndex{batch_[0], batch_[1], head}, query);
  }

  Block prepared(int64_t number, int64_t first_row) {
    const int64_t along = query_blocks_ == 1 ? 0 : number % query_blocks_;
    const int64_t head = (query_blocks_ == 1 ? number : number / query_blocks_) * block_heads_;
    Block block{{{batch_[2] + head, batch_[2] + std::min(head + block_heads_, group_)},
                 {along * kMostBlockQueries, std::min((along + 1) * kMostBlockQueries, m_)}},
                {0, n_},
                -HUGE_VALF,
                query_copies_ + first_row * width_,
                sums_ + first_row * value_width_,
                largest_ + first_row,
                totals_ + first_row};
    for_each_row(block, [&](int64_t row, const BatchIndex& batch, int64_t query) {
      const float* from = queries_.row(batch, query);
      float* to = block.queries_copy + row * width_;
      if (queries_.column_stride == 1) return void(std::copy_n(from, width_, to));
      for (int64_t k = 0; k < width_; ++k) to[k] = from[k * queries_.column_stride];
    });
    if (mask_axes_ == kNoMask) return block;

    std::optional<VisibleKeys>& mask = known_masks_[along];
    if (mask_axes_ == kAttentionBatchAxes) {
      mask = find_visible_keys(scoring_, block, n_);
    } else if (!mask) {
      mask = find_visible_keys(scoring_, {{block.heads.begin, block.heads.begin + 1}, block.queries}, n_);
    }
    if (mask->bound == kAnyProduct || (packs_ && largest_product(block) <= mask->bound))
      std::tie(block.visible, block.ceiling) = std::pair(mask->keys, mask->ceiling);
    return block;
  }

  // An upper bound, with room for rounding.
  float largest_product(const Block& block) {
    if (!largest_key_) {
      float top = 0;
      for (int64_t first = 0; first < n_; first += key_block_) {
        stop_.check();
        const Span some{first, std::min(first + key_block_, n_)};
        const StridedRows keys = keys_at(some);
        for (int64_t key = 0; key < some.size(); ++key) {
#pragma omp simd reduction(max : top)
          for (int64_t k = 0; k < width_; ++k) top = std::max(top, std::abs(keys.row(key)[k * keys.column_stride]));
        }
      }
      largest_key_ = top;
    }
    float longest = 0;
    for (int64_t row = 0; row < block.rows(); ++row) {
      float length = 0;
#pragma omp simd reduction(+ : length)
      for (int64_t k = 0; k < width_; ++k) length += std::abs(block.queries_copy[row * width_ + k]);
      longest = std::max(longest, length);
    }
    return 1.01F * longest * *largest_key_;
  }

  void meet_keys(std::span<Block> blocks) {
    Span visible{n_, 0};
    for (const Block& block : blocks) {
      std::fill_n(block.sums, block.rows() * value_width_, 0.0F);
      for_each_row(block, [&](int64_t row, const BatchIndex& batch, int64_t) {
        block.largest[row] = sinks_.first != nullptr ? *sinks_.row(batch, 0) : -HUGE_VALF;
        block.totals[row] = sinks_.first != nullptr ? 1 : 0;
      });
      visible = {std::min(visible.begin, block.visible.begin), std::max(visible.end, block.visible.end)};
    }
    for (int64_t first = visible.begin == 0 ? 0 : visible.begin / key_block_ * key_block_; first < visible.end;
         first += key_block_) {
      stop_.check();
      at_hand_ = overlap(visible, {first, first + key_block_});
      take_keys_and_values();
      for (const Block& block : blocks)
        if (const Span keys = overlap(block.visible, at_hand_); keys.size() > 0) add_keys(block, keys);
    }
  }

  StridedRows keys_at(Span some) const {
    return keys_.rows(batch_, some, width_, has_half_keys_ ? wide_keys_ : nullptr, routines_);
  }

  void take_keys_and_values() {
    const StridedRows keys = key_rows_ = keys_at(at_hand_);
    const StridedRows values = value_rows_ =
        values_.rows(batch_, at_hand_, value_width_, has_half_values_ ? wide_values_ : nullptr, routines_);
    if (!packs_) return;
    backend_.pack({packed_keys_, keys.first, width_, at_hand_.size(), keys.column_stride, keys.row_stride}, 0,
                  width_ > 0 ? ceil_div(at_hand_.size(), kPanelWidth) : 0);
    backend_.pack(
        {packed_values_, values.first, at_hand_.size(), value_width_, values.row_stride, values.column_stride}, 0,
        ceil_div(value_width_, kPanelWidth));
  }

  void multiply_packed(Strip strip, int64_t rows, int64_t columns) const {
    while (rows > 0) {
      const int64_t height = strip_height(rows);
      multiply_strip(backend_, strip, height, {0, columns});
      strip.c += height * strip.c_row_stride;
      strip.a += height * strip.a_row_stride;
      rows -= height;
    }
  }

  void add_keys(const Block& block, Span keys) {
    const int64_t rows = block.rows(), count = keys.size(), padded = whole_panels(count),
                  skipped = keys.begin - at_hand_.begin;
    if (packs_) {
      multiply_packed({scores_, block.queries_copy, packed_keys_ + skipped * width_, nullptr, score_stride_, width_, 0,
                       width_ * kPanelWidth, width_},
                      rows, padded);
    } else {
      const bool has_rows = key_rows_.column_stride == 1;
      (has_rows ? routines_.multiply_by_columns : routines_.multiply_by_rows)(
          {scores_, block.queries_copy, key_rows_.row(skipped), score_stride_, width_,
           has_rows ? key_rows_.row_stride : key_rows_.column_stride, rows, count, width_});
    }
    for (int64_t head = 0; scoring_ && head < block.heads.size(); ++head) {
      scoring_.set_batch(kAttentionBatchAxes - 1, block.heads.begin + head);
      scoring_.run(scores_ + head * block.queries.size() * score_stride_, score_stride_, block.queries, keys);
    }
    for (int64_t row = 0; count < padded && row < rows; ++row)
      std::fill_n(scores_ + row * score_stride_ + count, kPanelWidth, -HUGE_VALF);
    std::array<float, kMostBlockQueries> factors;
    routines_.softmax_step({scores_, score_stride_, rows, padded, block.largest, block.totals, factors.data()});
    if (packs_) {
      multiply_packed({part_, scores_, packed_values_ + skipped * kPanelWidth, nullptr, value_width_, score_stride_, 0,
                       at_hand_.size() * kPanelWidth, count},
                      rows, value_width_);
    } else {
      routines_.multiply_by_rows({part_, scores_, value_rows_.row(skipped), value_width_, score_stride_,
                                  value_rows_.row_stride, rows, value_width_, count});
    }
    routines_.rescale_and_add(block.sums, factors.data(), part_, rows, value_width_);
  }

  void write_results(const Block& block) const {
    for_each_row(block, [&](int64_t row, const BatchIndex& batch, int64_t query) {
      const float total = block.totals[row], *sums = block.sums + row * value_width_;
      float* to = result_.row(batch, query);
      if (n_ == 0 || (total == 0 && empty_rows_ != EmptyRows::nan) ||
          (std::isnan(total) && empty_rows_ == EmptyRows::zeros_for_nan))
        return void(std::fill_n(to, value_width_, 0.0F));
      const float factor = 1 / total;
#pragma omp simd
      for (int64_t k = 0; k < value_width_; ++k) to[k] = sums[k] * factor;
    });
  }

  const Backend& backend_;
  const Routines& routines_;
  const Stop& stop_;
  const BatchOfMatrices result_, queries_, keys_, values_, sinks_;
  const BatchIndex batch_sizes_;
  const int64_t m_, n_, width_, value_width_;
  const bool has_half_keys_, has_half_values_;
  const EmptyRows empty_rows_;
  const int64_t mask_axes_;
  BlockKernel scoring_;

  int64_t group_ = 1;  // The heads that share their keys and values.
  int64_t block_heads_ = 1, block_rows_ = 0, query_blocks_ = 0, key_block_ = 0, score_stride_ = 0;
  bool packs_ = true;
  float *query_copies_, *sums_, *largest_, *totals_, *scores_, *part_, *packed_keys_, *packed_values_, *wide_keys_,
      *wide_values_;
  std::optional<VisibleKeys>* known_masks_;  // By block of queries, for as long as the mask stays the same.

  BatchIndex batch_{};  // Of the keys at hand, with the first head of their group.
  std::optional<float> largest_key_;
  Span at_hand_{};  // The block of keys.
  StridedRows key_rows_, value_rows_;
};

int32_t attention(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  constexpr int kStridesArgument = 12;
  Attention(*static_cast<const Backends*>(state), arguments, arguments + kStridesArgument, stop).run({begin, end});
  return 0;
}

}  // namespace

std::vector<LibraryKernel> attention_kernels() {
  return {{.name = kAttention,
           .argument_count = kScoringArgument + kInnerKernelArguments,
           .function = attention,
           .state_for = all_backends_for,
           .takes_kernel = true}};
}

}  // namespace pliant::matrix
