#include "compiler/operators/detection.h"

#include "compiler/operators/basic.h"

namespace pliant {

Value non_max_suppression(Builder& b, Value boxes, Value scores, const Suppression& how) {
  expect_rank(scores, 3, "the scores");
  const Dim images = scores.dim(0), classes = scores.dim(1), count = scores.dim(2);
  require_shape(b, boxes, {images, count, 4}, "the boxes");
  const auto corner = [&](bool is_high) {
    return b.map({images, count, 2}, [&](const Dims& i) {
      const Expr first = cast(boxes[i], DType::f32), second = cast(boxes[{i[0], i[1], i[2] + 2}], DType::f32);
      if (how.has_centres) return first + second * (is_high ? 0.5 : -0.5);
      return is_high ? max(first, second) : min(first, second);
    });
  };
  const Value least_score = how.score_threshold ? how.score_threshold : b.scalar(lowest(DType::f32));
  const Dim most = min(max(how.most_per_class, 0), count);
  const Values found =
      b.library("non_max_suppression",
                {b.concat({corner(false), corner(true)}, 2), cast(b, scores, DType::f32),
                 cast(b, how.overlap_threshold, DType::f32), cast(b, least_score, DType::f32)},
                {images, classes, count, most, static_cast<bool>(how.score_threshold)},
                {Type::tensor(DType::i64, {images * classes * most, 3}), Type::tensor(DType::i64, {})});
  return narrow_axis(b, found[0], 0, 0, clamp(b.element(found[1]), 0, kMaxElements));
}

}  // namespace pliant
