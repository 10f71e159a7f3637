// Recurrent layers and cells, and packed sequences.
#include "compiler/operators/recurrent.h"

#include <utility>

#include "compiler/operators/activations.h"
#include "compiler/operators/cumulative.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::recurrent_family {
namespace {

// For each position below `size`, how many of `counts` are above it. It turns lengths into batch sizes, and back.
Value counts_above(Builder& b, Value counts, const Dim& size) {
  return b.map({size}, [&](const Dims& i) {
    return b.sum(counts.shape(), [&](const Dims& k) { return cast(Expr(i[0]) < counts[k], DType::i64); });
  });
}

// The first of `counts`, which must be above 0 and must not rise.
Dim first_of_falling(Builder& b, Value counts, std::string_view name) {
  expect_rank(counts, 1, name);
  b.require(less(0, counts.dim(0)), "cannot pack an empty batch");
  require_between(b, counts, 1, kMaxElements, name);
  const Value falls = b.map(counts.shape(), [&](const Dims& i) { return counts[i] <= counts[{max(i[0] - 1, 0)}]; });
  b.require(b.element(reduce(b, Operation::reduce_min, falls, {1})),
            fmt::format("expected {} to be sorted in decreasing order, as `enforce_sorted` asks", name));
  return clamp(b.element(pick(b, counts, 0, 0)), 1, kMaxElements);
}

// The first batch_sizes[t] rows of each step t of `padded`.
Value pack(Builder& b, Value padded, Value batch_sizes) {
  const Value kept =
      b.map({batch_sizes.dim(0), padded.dim(1)}, [&](const Dims& i) { return Expr(i[1]) < batch_sizes[{i[0]}]; });
  return gather_nd(b, padded, transpose(b, nonzero(b, kept), {1, 0}), 0);
}

Value unpack(Builder& b, Value data, Value batch_sizes, const Expr& filler) {
  const Dim batch = first_of_falling(b, batch_sizes, "the batch sizes");
  b.require_equal(data.dim(0), b.element(sum(b, batch_sizes, {1})), "expected batch sizes that add up to {}, found {}");
  const Value starts = cumulative(b, batch_sizes, 0, {.is_exclusive = true});
  return b.map(inserted(replaced(data.shape(), 0, batch), 0, batch_sizes.dim(0)), [&](const Dims& i) {
    const Expr exists = Expr(i[1]) < batch_sizes[{i[0]}];
    return select(exists, load_if(exists, data, replaced(as_exprs(removed(i, 0)), 0, starts[{i[0]}] + i[1])), filler);
  });
}

Result pack_padded(Call& c) {
  const Value x = move_axis(c.b, c.tensor("input"), c.flag("batch_first") ? 1 : 0, 0),
              lengths = cast(c.b, c.tensor("lengths"), DType::i64);
  require_shape(c.b, lengths, {x.dim(1)}, "the lengths");
  const Dim longest = first_of_falling(c.b, lengths, "the lengths");
  c.b.require(less_equal(longest, x.dim(0)), "expected lengths of at most {}, found {}", {x.dim(0), longest});
  const Value batch_sizes = counts_above(c.b, lengths, longest);
  return Values{pack(c.b, x, batch_sizes), batch_sizes};
}

Result pad_packed(Call& c) {
  const Value data = c.tensor("data"), batch_sizes = c.tensor("batch_sizes");
  const Expr filler = c.scalar("padding_value", data.dtype());
  const Value x = unpack(c.b, data, batch_sizes, filler);
  const Dim total = select(less(0, c.integer("total_length")), c.integer("total_length"), x.dim(0));
  c.b.require(less_equal(x.dim(0), total), "expected a total length of at least {}, found {}", {x.dim(0), total});
  const Dims none(x.rank(), 0);
  const Value padded = pad_with_value(c.b, x, none, replaced(none, 0, total - x.dim(0)), filler);
  return Values{move_axis(c.b, padded, 0, c.flag("batch_first") ? 1 : 0), counts_above(c.b, batch_sizes, x.dim(1))};
}

Expr gate(const Expr& x) { return sigmoid(x); }
Expr squash(const Expr& x) { return tanh(x); }

// These make cells whose weights are left to be set.
using MakeCell = Cell (*)();

Cell lstm() { return {.kind = CellKind::lstm, .gate_places = {0, 3, 1, 2}, .activations = {gate, squash, squash}}; }
Cell gru() {
  return {
      .kind = CellKind::gru, .gate_places = {1, 0, 2, 3}, .activations = {gate, squash}, .resets_after_matmul = true};
}
Cell tanh_rnn() { return {.activations = {squash}}; }
Cell relu_rnn() { return {.activations = {relu}}; }

// `x` ends in [batch, features].
void check_sizes(Builder& b, const Cell& cell, Value x, const Values& state) {
  if (std::ssize(state) != (cell.kind == CellKind::lstm ? 2 : 1))
    throw Error(ErrorCode::model, "found {} tensors of state", state.size());
  const Dim outputs = cell.state_weights.dim(1), hidden = cell.projection ? cell.projection.dim(1) : outputs;
  const Dim gates = hidden * gate_count(cell.kind);
  require_shape(b, cell.state_weights, {gates, outputs}, "the state's weights");
  require_shape(b, cell.input_weights, {gates, cell.input_weights.dim(1)}, "the input's weights");
  b.require_equal(cell.input_weights.dim(1), x.dim(-1), "expected an input with {} features, found {}");
  if (cell.projection) require_shape(b, cell.projection, {outputs, hidden}, "the projection");
  for (const Value bias : {cell.input_bias, cell.state_bias})
    if (cell.input_bias || cell.state_bias) require_shape(b, bias, {gates}, "the bias");
  require_shape(b, state[0], {x.dim(-2), outputs}, "the hidden state");
  if (state.size() > 1) require_shape(b, state[1], {x.dim(-2), hidden}, "the cell state");
}

Result one_step(Call& c, MakeCell make_cell) {
  Cell cell = make_cell();
  cell.input_weights = c.tensor("w_ih"), cell.state_weights = c.tensor("w_hh");
  cell.input_bias = c.tensor("b_ih"), cell.state_bias = c.tensor("b_hh");
  const Value x = c.tensor("input");
  expect_rank(x, 2, "the input");
  check_sizes(c.b, cell, x, c.tensors("hx"));
  return step_cell(c.b, cell, x, c.tensors("hx"));
}

// One for each direction of each layer.
std::vector<Cell> cells_in(Call& c, MakeCell make_cell, int64_t directions) {
  const Values weights = c.tensors("params");
  const int64_t layers = c.known("num_layers"), given = std::ssize(weights), plain = c.flag("has_biases") ? 4 : 2;
  const int64_t each = layers > 0 && layers <= given ? given / (layers * directions) : 0;
  if (each < plain || each > plain + (make_cell().kind == CellKind::lstm ? 1 : 0) ||
      each * layers * directions != given)
    throw Error(ErrorCode::model, "{} weights do not make {} layers", given, layers);
  std::vector<Cell> cells;
  for (int64_t at = 0; at < given; at += each) {
    Cell& cell = cells.emplace_back(make_cell());
    cell.input_weights = weights[at], cell.state_weights = weights[at + 1];
    if (plain == 4) cell.input_bias = weights[at + 2], cell.state_bias = weights[at + 3];
    if (each > plain) cell.projection = weights[at + plain];
  }
  return cells;
}

Result layers(Call& c, MakeCell make_cell) {
  const int64_t directions = c.flag("bidirectional") ? 2 : 1, time_axis = c.flag("batch_first") ? 1 : 0;
  if (c.flag("train") && c.number("dropout") > 0 && c.known("num_layers") > 1) refuse_training();
  const std::vector<Cell> cells = cells_in(c, make_cell, directions);
  const Values initial = c.tensors("hx");
  const Value batch_sizes = c.tensor("batch_sizes");
  Value x = c.tensor("input");
  x = batch_sizes ? unpack(c.b, x, batch_sizes, constant(x.dtype(), 0)) : move_axis(c.b, x, time_axis, 0);
  expect_rank(x, 3, "the input");
  const Value lengths = batch_sizes ? counts_above(c.b, batch_sizes, x.dim(1)) : Value();
  for (const Value state : initial)
    c.b.require_equal(std::ssize(cells), state.dim(0), "expected the state of {} layers and directions, found {}");

  std::vector<Values> finals(initial.size());
  Values outputs;
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    Values state;
    for (const Value all : initial) state.push_back(pick(c.b, all, 0, i));
    check_sizes(c.b, cells[i], x, state);
    const Recurrence run = run_cell(c.b, cells[i], x, state, lengths, i % directions == 1);
    for (size_t part = 0; part < finals.size(); ++part) finals[part].push_back(unsqueeze(c.b, run.state[part], 0));
    outputs.push_back(run.outputs);
    if (std::ssize(outputs) == directions) x = c.b.concat(std::exchange(outputs, {}), 2);
  }
  Objects results{batch_sizes ? c.result(pack(c.b, x, batch_sizes))
                              : c.result(move_axis(c.b, x, 0, time_axis), time_axis == 1 ? Layout() : Layout::dense())};
  for (const Values& parts : finals) results.emplace_back(c.result(c.b.concat(parts, 0)));
  return Tuple(std::move(results));
}

const OperatorFamily kFamily{
    {"(Tensor input, Any hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool "
     "bidirectional, bool batch_first)",
     {{"lstm", with<layers, lstm>},
      {"gru", with<layers, gru>},
      {"rnn_tanh", with<layers, tanh_rnn>},
      {"rnn_relu", with<layers, relu_rnn>}},
     kInFloat32},
    {"(Tensor input, Tensor batch_sizes, Any hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool "
     "train, bool bidirectional)",
     {{"lstm", with<layers, lstm>},
      {"gru", with<layers, gru>},
      {"rnn_tanh", with<layers, tanh_rnn>},
      {"rnn_relu", with<layers, relu_rnn>}},
     kInFloat32},
    {"(Tensor input, Any hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None)",
     {{"lstm_cell", with<one_step, lstm>},
      {"gru_cell", with<one_step, gru>},
      {"rnn_tanh_cell", with<one_step, tanh_rnn>},
      {"rnn_relu_cell", with<one_step, relu_rnn>}},
     kInFloat32},
    {"_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first)", pack_padded},
    {"_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, int total_length)",
     pad_packed},
};

}  // namespace
}  // namespace pliant::torch_import::recurrent_family
