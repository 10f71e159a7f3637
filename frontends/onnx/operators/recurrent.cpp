#include "compiler/operators/recurrent.h"

#include <deque>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/quantize.h"
#include "frontends/onnx/operator.h"
#include "frontends/onnx/operators/named_activation.h"
#include "frontends/onnx/operators/quantized_inputs.h"

namespace pliant::onnx_import::recurrent_family {
namespace {

// Each activation that has an alpha or a beta takes the next one from the node's list.
class ActivationReader {
 public:
  explicit ActivationReader(OnnxNode& node)
      : alphas_(list(node, "activation_alpha")), betas_(list(node, "activation_beta")) {}

  Activation read(const std::string& name) {
    Activation activation = standard_activation(name, [&](std::string_view parameter, double otherwise) {
      return next(parameter == "alpha" ? alphas_ : betas_, otherwise);
    });
    if (!activation)
      throw Error(ErrorCode::unsupported, "the activation {:?} is not one that the standard lists", name);
    return activation;
  }

 private:
  static std::deque<float> list(OnnxNode& node, std::string_view name) {
    const auto numbers = node.find<std::vector<float>>(name).value_or(std::vector<float>());
    return {numbers.begin(), numbers.end()};
  }
  static double next(std::deque<float>& numbers, double otherwise) {
    if (numbers.empty()) return otherwise;
    const double number = numbers.front();
    numbers.pop_front();
    return number;
  }

  std::deque<float> alphas_, betas_;
};

// Its W and R hold 8-bit codes, and have their last two axes swapped.
bool is_quantized(const OnnxNode& node) { return node.op_type == "DynamicQuantizeLSTM"; }

// The [width, depth] weights of one direction, from W (input 1) or R (input 2).
Value read_weights(OnnxNode& node, size_t position, int64_t direction) {
  Builder& b = node.b;
  const Value all = node.input(position), own = pick(b, all, 0, direction);
  if (!is_quantized(node)) return own;

  const auto parameter = [&](size_t place, std::string_view suffix) {
    const Value given = node.input(place);
    require_shape(b, given, given.rank() == 1 ? Dims{all.dim(0)} : removed(all.shape(), 1),
                  fmt::format("{}_{}", position == 1 ? "W" : "R", suffix));
    return pick(b, given, 0, direction);
  };
  const size_t scale = position == 1 ? 8 : 10;
  const Quantization how{.scale = parameter(scale, "scale"), .zero_point = parameter(scale + 1, "zero_point")};
  expect_bytes(own, how.zero_point);
  return transpose(b, dequantize(b, own, how, DType::f32), {1, 0});
}

std::vector<Cell> read_cells(OnnxNode& node, CellKind kind, int64_t directions,
                             const std::vector<std::string>& usual_activations) {
  Builder& b = node.b;
  const Value r = node.input(2), bias = node.optional_input(3), peepholes = node.optional_input(7);
  expect_rank(r, 3, "R");
  const std::optional<int64_t> stated = node.find<int64_t>("hidden_size");
  const int64_t depth_axis = is_quantized(node) ? 1 : 2;
  const Dim hidden = stated ? Dim(*stated) : r.dim(depth_axis), width = hidden * gate_count(kind);
  require_shape(b, node.input(1), inserted(Dims{directions, width}, depth_axis, node.input(0).dim(2)), "W");
  require_shape(b, r, inserted(Dims{directions, width}, depth_axis, hidden), "R");
  if (bias) require_shape(b, bias, {directions, width * 2}, "B");
  if (peepholes) require_shape(b, peepholes, {directions, hidden * 3}, "P");

  const auto names = node.find<std::vector<std::string>>("activations");
  const size_t each = usual_activations.size();
  // RNN's default in the standard is two, whatever the direction, and exporters write that out.
  if (names && names->size() != each * directions && !(kind == CellKind::rnn && names->size() == 2))
    throw Error(ErrorCode::model, "expected {} activations, found {}", each * directions, names->size());
  ActivationReader activations(node);

  std::vector<Cell> cells;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const auto own = [&](Value all, const Dim& size, const Dim& offset = 0) {
      if (!all) return all;
      return b.map({size}, [&](const Dims& i) { return all[{direction, i[0] + offset}]; });
    };
    Cell& cell = cells.emplace_back(Cell{
        .kind = kind,
        .input_weights = read_weights(node, 1, direction),
        .state_weights = read_weights(node, 2, direction),
        .input_bias = own(bias, width),
        .state_bias = own(bias, width, width),
        .peepholes = own(peepholes, hidden * 3),
        .clip = node.find<float>("clip"),
        .resets_after_matmul = kind == CellKind::gru && node.flag("linear_before_reset"),
        .couples_forget_gate = kind == CellKind::lstm && node.flag("input_forget"),
    });
    if (is_quantized(node)) cell.rows = Rows::may_be_bytes;
    if (cell.clip && !(*cell.clip > 0)) throw Error(ErrorCode::model, "expected a positive clip, found {}", *cell.clip);
    for (size_t i = 0; i < each; ++i)
      cell.activations.push_back(activations.read(names ? (*names)[direction * each + i] : usual_activations[i]));
  }
  return cells;
}

Value stack(Builder& b, Values parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(b, part, axis);
  return b.concat(parts, axis);
}

// The standard is silent on a row with no steps. ONNX Runtime gives zeros as its state.
Value zero_where_empty(Builder& b, Value state, Value lengths) {
  if (!lengths) return state;
  return b.map(state.shape(), [&](const Dims& i) { return select(equal(lengths[{i[0]}], 0), 0, state[i]); });
}

Outputs recurrent(OnnxNode& node, CellKind kind, const std::vector<std::string>& usual_activations) {
  Builder& b = node.b;
  const std::string direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  if (node.opset < 7) node.flag("output_sequence");  // Only says whether the first output is there.
  const bool is_batch_first = node.flag("layout");
  const int64_t direction_axis = is_batch_first ? 1 : 0;
  expect_rank(node.input(0), 3, "X");
  const Value x = is_batch_first ? move_axis(b, node.input(0), 1, 0) : node.input(0), lengths = node.optional_input(4);
  const std::vector<Cell> cells = read_cells(node, kind, directions, usual_activations);
  const Dims state_shape{x.dim(1), cells[0].state_weights.dim(1)};
  if (lengths) {
    require_shape(b, lengths, {x.dim(1)}, "sequence_lens");
    require_between(b, lengths, 0, x.dim(0), "sequence_lens");
  }

  const auto initial = [&](size_t position, std::string_view name, int64_t which) {
    const Value given = node.optional_input(position);
    if (!given) return fill(b, state_shape, constant(x.dtype(), 0));
    require_shape(b, given, inserted(state_shape, direction_axis, directions), name);
    return b.map(state_shape, [&](const Dims& i) { return given[inserted(i, direction_axis, which)]; });
  };
  std::vector<Values> parts(kind == CellKind::lstm ? 3 : 2);  // Of each output, by direction.
  for (int64_t which = 0; which < directions; ++which) {
    Values state{initial(5, "initial_h", which)};
    if (kind == CellKind::lstm) state.push_back(initial(6, "initial_c", which));
    const Recurrence result = run_cell(b, cells[which], x, state, lengths, which == 1 || direction == "reverse");
    parts[0].push_back(is_batch_first ? move_axis(b, result.outputs, 1, 0) : result.outputs);
    for (size_t i = 0; i < state.size(); ++i) parts[1 + i].push_back(zero_where_empty(b, result.state[i], lengths));
  }
  Values outputs{stack(b, parts[0], direction_axis + 1)};
  for (size_t i = 1; i < parts.size(); ++i) outputs.push_back(stack(b, parts[i], direction_axis));
  return outputs;
}

Outputs lstm(OnnxNode& node) { return recurrent(node, CellKind::lstm, {"Sigmoid", "Tanh", "Tanh"}); }

const OperatorFamily kFamily{
    {"RNN", [](OnnxNode& n) { return recurrent(n, CellKind::rnn, {"Tanh"}); }, kInFloat32},
    {"GRU", [](OnnxNode& n) { return recurrent(n, CellKind::gru, {"Sigmoid", "Tanh"}); }, kInFloat32},
    {"LSTM", lstm, kInFloat32},
    {"com.microsoft/DynamicQuantizeLSTM", lstm, kInFloat32, 12},
};

}  // namespace
}  // namespace pliant::onnx_import::recurrent_family
