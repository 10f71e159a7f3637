// Dynamic time warping of two sequences of 13 features. It fills the table row by row, as the program does.
#include <algorithm>
#include <limits>

#include "baseline.h"
#include "vectors.h"

namespace baselines {
namespace {

constexpr int kFeatures = 13;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class TimeWarp final : public Baseline {
 public:
  void run(Call& call) override {
    Input a = call.input({kAnyLength, kFeatures}), b = call.input({kAnyLength, kFeatures});
    int64_t rows = a.shape[0], columns = b.shape[0];
    blocks_.resize(vectors_for(columns));
    for (int64_t j = 0; j < columns; ++j) {
      for (int k = 0; k < kFeatures; ++k) blocks_[j / kLanes].features[k][j % kLanes] = b.data[j * kFeatures + k];
    }
    row_.assign(columns, kInfinity);
    for (int64_t i = 0; i < rows; ++i) advance(a.data + i * kFeatures, i == 0 ? 0 : kInfinity);
    *call.output({}) = row_.back();
  }

 private:
  // Some frames of the second sequence, one in each lane.
  struct Block {
    Floats features[kFeatures];

    Floats distances(const float* frame) const {
      Floats sum = {};
      for (int k = 0; k < kFeatures; ++k) sum += (features[k] - frame[k]) * (features[k] - frame[k]);
      return sqrt(sum);
    }
  };

  // Only one minimum and one addition wait for the cell to the left. The next block's distances are computed meanwhile.
  void advance(const float* frame, float diagonal) {
    int64_t columns = row_.size();
    float* row = row_.data();
    float left = kInfinity, costs[kLanes];
    Floats next = blocks_[0].distances(frame);
    for (int64_t first = 0; first < columns; first += kLanes) {
      store(costs, next);
      if (first + kLanes < columns) next = blocks_[first / kLanes + 1].distances(frame);
      for (int64_t j = 0; j < std::min<int64_t>(kLanes, columns - first); ++j) {
        float above = row[first + j];
        row[first + j] = left = costs[j] + std::min(std::min(above, diagonal), left);
        diagonal = above;
      }
    }
  }

  std::vector<Block> blocks_;
  std::vector<float> row_;
};

}  // namespace

std::unique_ptr<Baseline> dtw(const Weights&) { return std::make_unique<TimeWarp>(); }

}  // namespace baselines
