#include "compiler/operators/recurrent.h"

#include "compiler/lowering/cost.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"

namespace pliant {
namespace {

// One step of a cell, given the input's share of the gates.
class CellStep {
 public:
  CellStep(Builder& builder, const Cell& cell)
      : b_(builder), cell_(cell), hidden_(cell.projection ? cell.projection.dim(1) : cell.state_weights.dim(1)) {}

  Values run(Value from_input, const Values& state) {
    if (cell_.kind == CellKind::lstm) return lstm(from_input, state[0], state[1]);
    if (cell_.kind == CellKind::gru) return {gru(from_input, state[0])};
    const Value sums = times_weights(state[0], 0, 1, from_input);
    return {b_.map(state[0].shape(), [&](const Dims& i) { return activate(0, sums[i]); })};
  }

 private:
  // `x` times the state weights of `count` gates from `first` on, plus those gates of `addend`.
  Value times_weights(Value x, int64_t first, int64_t count, Value addend) {
    const auto gates = [&](Value all, int64_t axis) {
      return all ? narrow_axis(b_, all, axis, hidden_ * first, hidden_ * count) : all;
    };
    return matmul(b_, x, transpose(b_, gates(cell_.state_weights, 0), {1, 0}), gates(addend, -1), cell_.rows);
  }

  Expr gate(Value gates, int64_t number, const Dims& i) const {
    return gates[{i[0], hidden_ * cell_.gate_places[number] + i[1]}];
  }

  Expr activate(size_t which, const Expr& x) const {
    return cell_.activations[which](cell_.clip ? clamp(x, -*cell_.clip, *cell_.clip) : x);
  }

  Value gru(Value from_input, Value h) {
    const auto blend = [&](const Expr& update, const Expr& content, const Dims& i) {
      const Expr z = activate(0, update);
      return (1 - z) * activate(1, content) + z * h[i];
    };
    if (cell_.resets_after_matmul) {
      const Value from_state = times_weights(h, 0, 3, cell_.state_bias);
      return b_.map(h.shape(), [&](const Dims& i) {
        const Expr reset = activate(0, gate(from_input, 1, i) + gate(from_state, 1, i));
        return blend(gate(from_input, 0, i) + gate(from_state, 0, i),
                     gate(from_input, 2, i) + reset * gate(from_state, 2, i), i);
      });
    }
    const Value gates = times_weights(h, 0, 2, from_input);
    const Value kept = b_.map(h.shape(), [&](const Dims& i) { return activate(0, gate(gates, 1, i)) * h[i]; });
    const Value content = times_weights(kept, 2, 1, from_input);
    return b_.map(h.shape(), [&](const Dims& i) { return blend(gate(gates, 0, i), content[i], i); });
  }

  Values lstm(Value from_input, Value h, Value c) {
    const Value gates = times_weights(h, 0, 4, from_input);
    const auto opened = [&](int64_t number, Value seen, const Dims& i) {
      const Expr sum = gate(gates, number, i);
      return activate(0, cell_.peepholes ? sum + cell_.peepholes[{hidden_ * number + i[1]}] * seen[i] : sum);
    };
    const Value next_c = b_.map(c.shape(), [&](const Dims& i) {
      const Expr input = opened(0, c, i), forget = cell_.couples_forget_gate ? 1 - input : opened(2, c, i);
      return forget * c[i] + input * activate(1, gate(gates, 3, i));
    });
    const Value next_h =
        b_.map(c.shape(), [&](const Dims& i) { return opened(1, next_c, i) * cell_.activations[2](next_c[i]); });
    return {cell_.projection ? matmul(b_, next_h, transpose(b_, cell_.projection, {1, 0})) : next_h, next_c};
  }

  Builder& b_;
  const Cell& cell_;
  Dim hidden_;
};

Value project_inputs(Builder& b, const Cell& cell, Value x) {
  Value bias = cell.input_bias;
  if (bias && !cell.resets_after_matmul)
    bias = elementwise(b, {bias, cell.state_bias}, [](const Exprs& e) { return e[0] + e[1]; });
  return matmul(b, x, transpose(b, cell.input_weights, {1, 0}), bias, cell.rows);
}

}  // namespace

Values step_cell(Builder& b, const Cell& cell, Value x, const Values& state) {
  return CellStep(b, cell).run(project_inputs(b, cell, x), state);
}

Recurrence run_cell(Builder& b, const Cell& cell, Value x, const Values& state, Value lengths, bool is_reversed) {
  const Dim steps = x.dim(0);
  const Value projected = are_tiny_weights(cell.input_weights) ? Value() : project_inputs(b, cell, x);
  Values results = b.loop(steps, state, [&](const Dim& counter, const Values& before) {
    const Dim time = is_reversed ? steps - 1 - counter : counter;
    const Value from_input = projected ? pick(b, projected, 0, time) : project_inputs(b, cell, pick(b, x, 0, time));
    const Values after = CellStep(b, cell).run(from_input, before);
    if (!lengths) return Builder::Iteration{.carried = after, .scans = {after[0]}};

    const auto while_running = [&](Value running, Value ended) {
      return b.map(running.shape(), [&](const Dims& i) {
        return select(Expr(time) < cast(lengths[{i[0]}], DType::i64), running[i], ended ? ended[i] : Expr(0));
      });
    };
    Builder::Iteration iteration{.scans = {while_running(after[0], {})}};
    for (size_t i = 0; i < after.size(); ++i) iteration.carried.push_back(while_running(after[i], before[i]));
    return iteration;
  });
  const Value outputs = results.back();
  results.pop_back();
  return {is_reversed ? reverse(b, outputs, 0) : outputs, results};
}

}  // namespace pliant
