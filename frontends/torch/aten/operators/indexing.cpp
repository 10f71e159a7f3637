// x[indices], with tensors of positions and with masks.
#include <algorithm>

#include "compiler/operators/cumulative.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::indexing_family {
namespace {

bool is_mask(Value index) { return index && (index.dtype() == DType::boolean || index.dtype() == DType::u8); }

// The elements of a tensor that a list of indices addresses. A null index takes a whole axis.
class Selection {
 public:
  Selection(Builder& builder, Value x, const Values& indices) : b_(builder), sizes_(x.shape()) {
    for (const Value index : indices) add(index);
    indices_.resize(sizes_.size());
    std::vector<int64_t> indexed;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Value index = indices_[axis];
      (index ? indexed : whole_axes_).push_back(axis);
      if (index) common_ = broadcast_shapes(b_, common_, index.shape());
      // One position is read into a register, which lets a row be read and written in place.
      const bool is_single = index && product(index.shape()) == 1;
      singles_.push_back(is_single ? std::optional(checked_position(b_, b_.element(index), sizes_[axis]))
                                   : std::nullopt);
    }
    // Indexed axes that are neighbours keep their place. Others go to the front.
    if (!indexed.empty() && indexed.back() - indexed.front() + 1 == std::ssize(indexed)) place_ = indexed.front();
    for (const int64_t axis : whole_axes_) shape_.push_back(sizes_[axis]);
    shape_.insert(shape_.begin() + place_, common_.begin(), common_.end());
  }

  const Dims& shape() const { return shape_; }

  Exprs address(const Dims& index) const {
    const int64_t end = place_ + std::ssize(common_);
    const Dims shared = part_of(index, place_, end),
               rest = joined(part_of(index, 0, place_), part_of(index, end, std::ssize(index)));
    Exprs address;
    auto next = rest.begin();
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const std::optional<Dim>& single = singles_[axis];
      if (!indices_[axis])
        address.emplace_back(*next++);
      else
        address.push_back(single ? *single
                                 : b_.checked(broadcast_element(indices_[axis], common_, shared), sizes_[axis]));
    }
    return address;
  }

 private:
  void add(Value index) {
    const int64_t first = std::ssize(indices_), taken = is_mask(index) ? index.rank() : 1;
    if (first + taken > std::ssize(sizes_))
      throw Error(ErrorCode::model, "too many indices for a tensor of rank {}", sizes_.size());
    if (taken == 0) throw Error(ErrorCode::unsupported, "a mask of rank 0 is not supported as an index");
    if (index && is_float(index.dtype()))
      throw Error(ErrorCode::model, "expected integer or bool indices, found {}", index.type());
    if (!is_mask(index)) return indices_.push_back(index);
    require_shape(b_, index, part_of(sizes_, first, first + taken), "the mask");
    const Value positions = nonzero(b_, index);
    for (int64_t axis = 0; axis < taken; ++axis) indices_.push_back(pick(b_, positions, 0, axis));
  }

  Builder& b_;
  Dims sizes_;
  Values indices_;
  std::vector<std::optional<Dim>> singles_;
  std::vector<int64_t> whole_axes_;
  Dims common_;
  int64_t place_ = 0;
  Dims shape_;
};

Value selected_elements(Builder& b, Value x, const Values& indices) {
  const Selection selection(b, x, indices);
  return b.map(selection.shape(), [&](const Dims& i) { return x.at(selection.address(i)); });
}

Result index(Call& c) { return selected_elements(c.b, c.tensor(), c.tensors("indices")); }

Result index_put(Call& c) {
  const Value x = c.tensor();
  const Values indices = c.tensors("indices");
  Value values = converted(c.b, c.tensor("values"), x.dtype());
  const bool adds = c.flag("accumulate");
  if (!adds && indices.size() == 1 && is_mask(indices[0]) && product(values.shape()) == 1) {
    const Value mask = indices[0], only = c.b.reshape(values, {});
    require_shape(c.b, mask, part_of(x.shape(), 0, mask.rank()), "the mask");
    return c.b.map(x.shape(), [&](const Dims& i) {
      return select(cast(mask[part_of(i, 0, mask.rank())], DType::boolean), only[{}], x[i]);
    });
  }
  const Selection selection(c.b, x, indices);
  while (values.rank() > std::ssize(selection.shape())) values = c.b.reshape(values, removed(values.shape(), 0));
  values = broadcast_to(c.b, values, selection.shape());
  return scatter(c.b, x, values, adds ? Combine::add : Combine::replace,
                 [&](const Dims& i) { return selection.address(i); });
}

// The input and its mask, broadcast together and flattened.
Values flat_with_mask(Call& c, const Dims& shape) {
  Values both{c.tensor(), cast(c.b, c.tensor("mask"), DType::boolean)};
  for (Value& each : both) each = c.b.reshape(broadcast_to(c.b, each, shape), {product(shape)});
  return both;
}

Result masked_select(Call& c) {
  const Values flat = flat_with_mask(c, broadcast_shapes(c.b, c.shape(), c.shape("mask")));
  return compress(c.b, flat[0], flat[1], 0);
}

Result masked_scatter(Call& c) {
  const Dims shape = broadcast_shapes(c.b, c.shape(), c.shape("mask"));
  const Values flat = flat_with_mask(c, shape);
  const Value positions = pick(c.b, nonzero(c.b, flat[1]), 0, 0),
              source = c.b.reshape(c.tensor("source"), {product(c.shape("source"))});
  c.b.require(less_equal(positions.dim(0), source.dim(0)), "expected a source of at least {} elements, found {}",
              {positions.dim(0), source.dim(0)});
  return c.b.reshape(
      scatter_elements(c.b, flat[0], positions, narrow_axis(c.b, source, 0, 0, positions.dim(0)), 0, Combine::replace),
      shape);
}

Result nonzero_by_axis(Call& c) {
  const Value x = c.tensor(), positions = nonzero(c.b, x.rank() == 0 ? unsqueeze(c.b, x, 0) : x);
  Objects rows;
  for (int64_t axis = 0; axis < positions.dim(0).constant_term(); ++axis)
    rows.emplace_back(c.context.tensor(pick(c.b, positions, 0, axis), Layout()));
  return make_list(c.context, std::move(rows));
}

const OperatorFamily kFamily{
    {"index|_unsafe_index(Tensor self, Tensor[] indices)", index},
    {"index_put|_index_put_impl(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False, bool "
     "unsafe=False)",
     index_put},
    {"masked_select(Tensor self, Tensor mask)", masked_select},
    {"masked_scatter(Tensor self, Tensor mask, Tensor source)", masked_scatter},
    {"nonzero|argwhere(Tensor self)",
     [](Call& c) -> Result { return transpose(c.b, nonzero(c.b, c.tensor()), {1, 0}); }},
    {"nonzero_numpy|where(Tensor self)", nonzero_by_axis},
};

}  // namespace
}  // namespace pliant::torch_import::indexing_family
