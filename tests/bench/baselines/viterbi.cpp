// The best path through 9 tags. The scores stay in registers, with one tag in each lane.
#include <algorithm>

#include "baseline.h"
#include "vectors.h"

namespace baselines {
namespace {

constexpr int kTags = 9, kVectors = vectors_for(kTags);

class Viterbi final : public Baseline {
 public:
  explicit Viterbi(const Weights& weights) {
    const float* transitions = weights.get("transitions", kTags * kTags);
    for (int from = 0; from < kTags; ++from) {
      std::memcpy(transitions_[from], transitions + from * kTags, kTags * sizeof(float));
    }
    std::memcpy(start_, weights.get("start", kTags), kTags * sizeof(float));
    std::memcpy(end_, weights.get("end", kTags), kTags * sizeof(float));
  }

  void run(Call& call) override {
    auto [emissions, shape] = call.input({kAnyLength, kTags});
    int64_t steps = shape[0];
    auto emitted = [&](int64_t t, int v) { return load_first(emissions + t * kTags + v * kLanes, kTags - v * kLanes); };
    history_.resize(steps * kVectors);
    Integers* history = history_.data();
    Floats scores[kVectors];
    for (int v = 0; v < kVectors; ++v) scores[v] = start_[v] + emitted(0, v);
    for (int64_t t = 1; t < steps; ++t) {
      Best best[kVectors];
      for (int v = 0; v < kVectors; ++v) best[v] = best_among<0, kTags>(scores, v);
      for (int v = 0; v < kVectors; ++v) {
        scores[v] = best[v].score + emitted(t, v);
        history[t * kVectors + v] = best[v].tag;
      }
    }

    float totals[kVectors * kLanes];
    for (int v = 0; v < kVectors; ++v) store(totals + v * kLanes, scores[v] + end_[v]);
    int64_t* path = call.integer_output({steps});
    int64_t tag = path[steps - 1] = std::max_element(totals, totals + kTags) - totals;
    *call.output({}) = totals[tag];
    const auto* pointers = reinterpret_cast<const int32_t*>(history);
    for (int64_t t = steps - 1; t > 0; --t) path[t - 1] = tag = pointers[t * kVectors * kLanes + tag];
  }

 private:
  struct Best {
    Floats score;
    Integers tag;
  };

  // A tournament is a shorter chain than a running maximum. The lower tag wins a tie.
  template <int kFirst, int kCount>
  Best best_among(const Floats* scores, int v) const {
    if constexpr (kCount == 1) {
      return {splat_lane(scores[kFirst / kLanes], kFirst % kLanes) + transitions_[kFirst][v], Integers{} + kFirst};
    } else {
      Best low = best_among<kFirst, kCount / 2>(scores, v);
      Best high = best_among<kFirst + kCount / 2, kCount - kCount / 2>(scores, v);
      return {max(low.score, high.score), high.score > low.score ? high.tag : low.tag};
    }
  }

  Floats transitions_[kTags][kVectors] = {}, start_[kVectors] = {}, end_[kVectors] = {};
  std::vector<Integers> history_;
};

}  // namespace

std::unique_ptr<Baseline> viterbi(const Weights& weights) { return std::make_unique<Viterbi>(weights); }

}  // namespace baselines
