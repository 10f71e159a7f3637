#pragma once

#include "vm/program/signature.h"

namespace pliant::server {

// The shape that a configuration gives an input or an output, where -1 is any size. Both start with the batch axis, if
// the model has one.
struct PortForm {
  std::vector<int64_t> outer;  // As clients see it.
  std::vector<int64_t> inner;  // As the model does.

  // Throws a model error unless the two shapes suit each other, and `port`.
  void check(const Port& port) const;
  // These throw an input error unless the tensor has the shape that they start from.
  Tensor inwards(const Tensor& tensor) const;
  Tensor outwards(const Tensor& tensor) const;
};

// With -1 for each size that varies. The protocol cannot say that a rank varies, so that is [-1].
std::vector<int64_t> sizes_of(const Port& port);

}  // namespace pliant::server
