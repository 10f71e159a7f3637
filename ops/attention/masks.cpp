#include "ops/attention/masks.h"

#include <algorithm>
#include <cmath>

namespace pliant::matrix {
namespace {

// Only a guess, which is checked against each row's largest score in the end.
constexpr float kHighestHiddenScore = -1000;
constexpr int64_t kProbedKeys = 64;

class MaskProbe {
 public:
  MaskProbe(BlockKernel& scoring, int64_t keys) : scoring_(scoring), keys_(keys) {}

  // From the first key that the query sees to the last. It is empty if there is none.
  Span seen_by(int64_t query) {
    const auto is_seen = [](float score) { return !(score <= kHighestHiddenScore); };
    Span seen{keys_, keys_};
    for (int64_t first = 0; first < keys_ && seen.begin == keys_; first += kProbedKeys) {
      const std::span scores = scores_for(0, {query, query + 1}, {first, std::min(first + kProbedKeys, keys_)});
      if (const auto found = std::ranges::find_if(scores, is_seen); found != scores.end())
        seen.begin = first + (found - scores.begin());
    }
    while (seen.end > seen.begin) {
      const std::span scores =
          scores_for(0, {query, query + 1}, {std::max(seen.end - kProbedKeys, seen.begin), seen.end});
      const auto found = std::find_if(scores.rbegin(), scores.rend(), is_seen);
      seen.end -= found - scores.rbegin();
      if (found != scores.rend()) break;
    }
    return seen;
  }

  // The highest score there for that product, or infinity as soon as one is not hidden.
  float ceiling(float product, Span queries, Span keys) {
    float top = -HUGE_VALF;
    for (int64_t first = keys.begin; first < keys.end && top < HUGE_VALF; first += kProbedKeys) {
      const std::span scores = scores_for(product, queries, {first, std::min(first + kProbedKeys, keys.end)});
#pragma omp simd reduction(max : top)
      for (size_t i = 0; i < scores.size(); ++i)
        top = std::max(top, scores[i] <= kHighestHiddenScore ? scores[i] : HUGE_VALF);
    }
    return top;
  }

 private:
  std::span<const float> scores_for(float product, Span queries, Span keys) {
    const std::span scores = std::span(scores_).first(queries.size() * keys.size());
    std::ranges::fill(scores, product);
    scoring_.run(scores.data(), keys.size(), queries, keys);
    return scores;
  }

  BlockKernel& scoring_;
  int64_t keys_;
  std::array<float, kMostBlockQueries * kProbedKeys> scores_;
};

}  // namespace

VisibleKeys find_visible_keys(BlockKernel& scoring, const QueryBlock& block, int64_t keys) {
  const VisibleKeys all{{0, keys}, -HUGE_VALF, kAnyProduct};
  MaskProbe probe(scoring, keys);
  // The first and the last query suggest the keys, and then all are asked about the others.
  Span seen{keys, 0};
  for (int64_t head = block.heads.begin; head < block.heads.end; ++head) {
    scoring.set_batch(kAttentionBatchAxes - 1, head);
    for (int64_t query = block.queries.end - 1; query >= block.queries.begin;
         query -= std::max<int64_t>(block.queries.size() - 1, 1)) {
      const Span own = probe.seen_by(query);
      if (own.size() == 0) return all;
      seen = {std::min(seen.begin, own.begin / kPanelWidth * kPanelWidth),
              std::max(seen.end, std::min(ceil_div(own.end, kPanelWidth) * kPanelWidth, keys))};
      if (seen.size() == keys) return all;
    }
  }
  for (const float bound : {kAnyProduct, kModestProduct}) {
    float ceiling = -HUGE_VALF;
    for (int64_t head = block.heads.begin; head < block.heads.end; ++head) {
      scoring.set_batch(kAttentionBatchAxes - 1, head);
      for (const Span hidden : {Span{0, seen.begin}, Span{seen.end, keys}})
        ceiling = std::max(ceiling, probe.ceiling(bound, block.queries, hidden));
    }
    if (ceiling <= kHighestHiddenScore) return {seen, ceiling, bound};
  }
  return all;
}

}  // namespace pliant::matrix
