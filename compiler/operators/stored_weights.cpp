#include "compiler/operators/stored_weights.h"

#include <algorithm>

#include "compiler/operators/window.h"

namespace pliant {
namespace {

constexpr int kMostSteps = 16;  // From a tensor back to the map that computes its elements.

// Follows reshapes and maps that only pick elements.
Expr defining_expression(Builder& b, Value x) {
  Dims index;
  for (const Dim& size : x.shape()) index.push_back(b.module().dims.index(std::ssize(index), size));
  Expr element = x[index];
  for (int step = 0; step < kMostSteps; ++step) {
    const std::optional<Dims> place = plain_index_of(element);
    const Node* node = place ? element->tensor.node() : nullptr;
    if (node && node->op == Op::map && !has_reduction(node->body[0])) {
      int64_t unused = 0;
      element = element_of(*node, *place, unused);
    } else if (node && node->op == Op::reshape && fixed_shape(node->operands[0].shape())) {
      const Value source = node->operands[0];
      Dim position = flat_position(element->tensor.shape(), *place);
      Dims inner(source.rank());
      for (int64_t axis = source.rank(); axis-- > 0; position = floor_div(position, source.dim(axis)))
        inner[axis] = axis == 0 ? position : mod(position, source.dim(axis));
      element = source[inner];
    } else {
      break;
    }
  }
  // A scale or a zero point that is spread over blocks is such a map too.
  const auto picked = [](const Expr& load) -> std::optional<Expr> {
    const std::optional<Dims> place = plain_index_of(load);
    if (!place || !is_op(load->tensor, Op::map) || !plain_index_of(load->tensor.node()->body[0])) return std::nullopt;
    int64_t unused = 0;
    return element_of(*load->tensor.node(), *place, unused);
  };
  return rewrite(element, {.load = picked});
}

// The load that `wide` converts to f32, if that is all it does.
std::optional<Expr> converted_load(const Expr& wide) {
  Exprs loads;
  for_each_node(wide, [&](const Expr& part) {
    if (is_load(part)) loads.push_back(part);
  });
  if (loads.size() != 1 || !plain_index_of(loads[0]) || loads[0].type() == DType::string) return std::nullopt;
  return cast(loads[0], DType::f32) == wide ? std::optional(loads[0]) : std::nullopt;
}

bool is_code(const std::optional<Expr>& load) { return load && is_integer(load->type()) && size_of(load->type()) == 1; }

std::optional<Expr> zero_of_type(Builder& b, const Expr& wide, DType type) {
  if (std::optional<Expr> load = converted_load(wide)) {
    if (load->type() != type) return std::nullopt;
    if (!is_op((*load)->tensor, Op::constant)) return load;
    const std::span<uint8_t> all = (*load)->tensor.node()->tensor.elements<uint8_t>();
    return !all.empty() && std::ranges::count(all, all[0]) == std::ssize(all) ? constant_bits(type, all[0]) : load;
  }
  bool is_fixed = true;
  for_each_node(wide, [&](const Expr& part) { is_fixed &= !is_load(part) && part->dim.is_constant(); });
  const std::optional<Tensor> value = is_fixed ? b.constant_value(b.scalar(wide)) : std::nullopt;
  if (!value) return std::nullopt;
  const float zero = value->elements<float>()[0];
  const int levels = 1 << info(type).bits, low = is_signed(type) ? -levels / 2 : 0;
  for (int code = low; code < low + levels; ++code)
    if (static_cast<float>(code) == zero) return constant_bits(type, code & (levels - 1));
  return std::nullopt;
}

std::optional<Dequantized> with_scale(Builder& b, const Expr& centred, const Expr& scale) {
  const bool has_zero = centred->operation == Operation::sub;
  const std::optional<Expr> code = converted_load(has_zero ? centred->operands[0] : centred);
  if (!is_code(code)) return std::nullopt;
  const std::optional<Expr> zero =
      has_zero ? zero_of_type(b, centred->operands[1], code->type()) : constant_bits(code->type(), 0);
  return zero ? std::optional(Dequantized{*code, *zero, scale}) : std::nullopt;
}

}  // namespace

std::optional<Dequantized> as_dequantized(Builder& b, Value x) {
  if (x.dtype() != DType::f32) return std::nullopt;
  const Expr element = defining_expression(b, x);
  if (element->operation != Operation::mul) return with_scale(b, element, constant(DType::f32, 1));
  const std::optional<Dequantized> found = with_scale(b, element->operands[0], element->operands[1]);
  return found ? found : with_scale(b, element->operands[1], element->operands[0]);
}

bool is_byte_tensor(const std::optional<Dequantized>& found, Value x, std::optional<int64_t> axis) {
  if (!found || info(found->code.type()).bits != 8) return false;
  for (int64_t other = 0; other < x.rank(); ++other)
    if (other != axis && (varies_along(found->zero, x, other) || varies_along(found->scale, x, other))) return false;
  return true;
}

std::optional<Expr> as_widened_half(Builder& b, Value x) {
  const std::optional<Expr> load = converted_load(defining_expression(b, x));
  return load && is_half(load->type()) ? load : std::nullopt;
}

bool varies_along(const Expr& element, Value x, int64_t axis) {
  const int64_t number = axis < 0 ? axis + x.rank() : axis;
  const auto is_its_index = [&](const Atom* leaf) { return leaf->kind == AtomKind::index && leaf->number == number; };
  bool varies = false;
  for_each_node(element, [&](const Expr& part) { varies |= std::ranges::any_of(part->dim.leaves(), is_its_index); });
  return varies;
}

Expr at_index(const Expr& element, const Dims& index) {
  return rewrite(element, {.leaf = [&](const Atom& leaf) {
                   return leaf.kind == AtomKind::index ? std::optional(index[leaf.number]) : std::nullopt;
                 }});
}

Value distinct_elements(Builder& b, const Expr& element, Value x) {
  Dims shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (!varies_along(element, x, axis)) shape[axis] = 1;
  return b.map(shape, [&](const Dims& index) { return at_index(element, index); });
}

}  // namespace pliant
