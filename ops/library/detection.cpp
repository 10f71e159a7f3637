#include <algorithm>

#include "ops/library/families.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

struct Box {
  float low_y, low_x, high_y, high_x;

  float area() const { return (high_y - low_y) * (high_x - low_x); }
};

bool overlaps(const Box& a, const Box& b, float threshold) {
  const float height = std::min(a.high_y, b.high_y) - std::max(a.low_y, b.low_y);
  const float width = std::min(a.high_x, b.high_x) - std::max(a.low_x, b.low_x);
  const float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
  return shared > 0 && shared / (a.area() + b.area() - shared) > threshold;
}

struct Candidate {
  float score;
  int64_t box;

  // For a heap that gives the highest score first, and of equal ones the earliest box.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

// Non-maximum suppression. `chosen` gets (image, class, box) for each of `count` boxes.
void suppress(int64_t* chosen, int64_t* count, const Box* boxes, const float* scores, const float* overlap_threshold,
              const float* score_threshold, int64_t images, int64_t classes, int64_t box_count, int64_t most,
              int64_t has_score_threshold, const Stop& stop) {
  *count = 0;
  if (images * classes * most == 0) return;
  KernelHost::require_scratch(box_count * sizeof(Candidate) + most * sizeof(Box), 1);
  std::vector<Candidate> candidates;
  std::vector<Box> kept;
  candidates.reserve(box_count);
  kept.reserve(most);
  for (int64_t row = 0; row < images * classes; ++row) {
    candidates.clear();
    kept.clear();
    for (int64_t box = 0; box < box_count; ++box)
      if (const float score = scores[row * box_count + box];
          score > *score_threshold || (!has_score_threshold && score == *score_threshold))
        candidates.push_back({score, box});
    std::make_heap(candidates.begin(), candidates.end());
    for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
      stop.check();
      std::pop_heap(candidates.begin(), candidates.end());
      const Box& box = boxes[row / classes * box_count + candidates.back().box];
      if (std::ranges::any_of(kept, [&](const Box& better) { return overlaps(box, better, *overlap_threshold); }))
        continue;
      kept.push_back(box);
      std::ranges::copy(std::initializer_list<int64_t>{row / classes, row % classes, candidates.back().box},
                        chosen + 3 * (*count)++);
    }
  }
}

}  // namespace

std::vector<LibraryKernel> detection_kernels() { return {kernel<suppress>("non_max_suppression")}; }

}  // namespace pliant::library
