// Constants, shapes, and operators that rearrange a whole tensor.
#include <numeric>
#include <ranges>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reshape.h"
#include "compiler/operators/slice.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::shape_family {
namespace {

template <typename T>
void add_literals(OnnxNode& node, const std::string& name, DType dtype, std::vector<Tensor>& found) {
  if (const auto one = node.find<T>(name)) found.push_back(Tensor::of<T>(dtype, {}, {*one}));
  if (const auto many = node.find<std::vector<T>>(name + "s"))
    found.push_back(Tensor::of<T>(dtype, {std::ssize(*many)}, *many));
}

Outputs constant_node(OnnxNode& node) {
  std::vector<Tensor> found;
  for (const char* name : {"value", "sparse_value"})
    if (const auto tensor = node.find<Tensor>(name)) found.push_back(*tensor);
  add_literals<float>(node, "value_float", DType::f32, found);
  add_literals<int64_t>(node, "value_int", DType::i64, found);
  add_literals<std::string>(node, "value_string", DType::string, found);
  if (found.size() != 1) throw Error(ErrorCode::model, "expected one attribute with a value, found {}", found.size());
  return node.b.constant(found[0]);
}

Outputs constant_of_shape(OnnxNode& node) {
  Builder& b = node.b;
  const Tensor value = node.find<Tensor>("value").value_or(Tensor::of<float>(DType::f32, {}, {0}));
  if (value.size() != 1) throw Error(ErrorCode::model, "expected a value of one element, found {}", describe(value));
  const Dims shape = b.elements(node.input(0));
  require_sizes(b, shape, "the shape");
  return fill(b, shape, b.constant(value.reshaped({}))[{}]);
}

Outputs shape_node(OnnxNode& node) {
  return slice(node.b, node.b.shape_of(node.input(0)), {0}, {node.integer("start", 0)},
               {node.integer("end", saturating::kMax)}, {1});
}

Outputs size_node(OnnxNode& node) {
  Builder& b = node.b;
  if (node.input(0).type().is_ranked()) return b.scalars(DType::i64, {}, {product(node.input(0).shape())});
  const Value shape = b.shape_of(node.input(0));
  return b.map({}, [&](const Dims&) {
    return b.reduce(Operation::reduce_product, shape.shape(), [&](const Dims& axis) { return shape[axis]; });
  });
}

Outputs reshape_node(OnnxNode& node) {
  return reshape(node.b, node.input(0), get_integers(node, "shape", 1, 5),
                 node.flag("allowzero") ? ZeroSize::is_zero : ZeroSize::copies_input);
}

Outputs squeeze_node(OnnxNode& node) {
  const std::optional<Dims> axes = find_integers(node, "axes", 1, 13);
  // In ONNX Runtime an empty list is none, as an input too.
  return axes && !axes->empty() ? squeeze(node.b, node.input(0), *axes) : squeeze_all(node.b, node.input(0));
}

Outputs unsqueeze_node(OnnxNode& node) {
  return unsqueeze_axes(node.b, node.input(0), get_integers(node, "axes", 1, 13));
}

Outputs transpose_node(OnnxNode& node) {
  std::vector<int64_t> reversed(node.input(0).rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return transpose(node.b, node.input(0), node.integers("perm", reversed));
}

Outputs concat_node(OnnxNode& node) {
  const int64_t axis = node.opset < 4 ? node.integer("axis", 1) : node.get<int64_t>("axis");
  // All have one rank, so one of them decides it.
  return for_each_rank(node.b, node.input(0), [&](Value first) {
    Values parts{first};
    for (const Value part : node.inputs | std::views::drop(1)) parts.push_back(node.b.with_rank(part, first.rank()));
    return Values{concat_past_empty_parts(node.b, parts, axis)};
  });
}

Outputs expand_node(OnnxNode& node) { return expand(node.b, node.input(0), node.b.elements(node.input(1))); }

Outputs tile_node(OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset < 6) {
    const auto number = [&](size_t position) { return node.b.element(cast(node.b, node.input(position), DType::i64)); };
    const Dims axes = checked_axes(node.b, {number(2)}, x.rank());
    return tile(node.b, x, spread_over_axes(axes, {number(1)}, Dims(x.rank(), 1)));
  }
  return tile(node.b, x, counted_elements(node.b, node.input(1), x.rank(), "the repeats"));
}

Outputs depth_to_space_node(OnnxNode& node) {
  const bool is_block_first = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return depth_to_space(node.b, node.input(0), node.get<int64_t>("blocksize"),
                        is_block_first ? BlockOrder::block_first : BlockOrder::channel_first);
}

const OperatorFamily kFamily{
    {"Constant", constant_node},
    {"ConstantOfShape", any_length<constant_of_shape, 0>},
    {"Identity", [](OnnxNode& n) -> Outputs { return n.input(0); }, kAnyRank},
    {"Shape", shape_node, kAnyRank},
    {"Size", size_node, kAnyRank},
    {"Reshape", any_length<reshape_node, 1>},
    {"Flatten", [](OnnxNode& n) -> Outputs { return flatten_at(n.b, n.input(0), n.integer("axis", 1)); }},
    {"Squeeze", any_length<squeeze_node, 1>},
    {"Unsqueeze", any_length<unsqueeze_node, 1>},
    {"Transpose", transpose_node},
    {"Concat", concat_node, kAnyRank},
    {"Expand", any_length<expand_node, 1>},
    {"Tile", tile_node},
    {"DepthToSpace", depth_to_space_node},
    {"SpaceToDepth",
     [](OnnxNode& n) -> Outputs {
       return space_to_depth(n.b, n.input(0), n.get<int64_t>("blocksize"), BlockOrder::block_first);
     }},
};

}  // namespace
}  // namespace pliant::onnx_import::shape_family
