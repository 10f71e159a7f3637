#pragma once

#include "compiler/builder/builder.h"

// Recurrent layers, as ordinary loops.
namespace pliant {

// The gates of an LSTM are stacked as input, output, forget, cell; those of a GRU as update, reset, hidden.
enum class CellKind : uint8_t { rnn, gru, lstm };

inline int64_t gate_count(CellKind kind) {
  constexpr int64_t kCounts[] = {1, 3, 4};
  return kCounts[static_cast<int>(kind)];
}

using Activation = std::function<Expr(const Expr&)>;

// One direction of one layer. The caller has checked the sizes.
struct Cell {
  CellKind kind = CellKind::rnn;
  Value input_weights;  // [gates * hidden, features]
  Value state_weights;  // [gates * hidden, hidden]
  Value input_bias;     // [gates * hidden]. Both biases or neither.
  Value state_bias;
  Value peepholes;  // [3 * hidden], for an LSTM's input, output and forget gates. May be null.

  Value projection;  // [outputs, hidden]: makes an LSTM's hidden state narrower than its cell state. May be null.
  // Where each gate is in the stack, if not in the order above. A GRU that resets before the matmul keeps `hidden`
  // last.
  std::array<int64_t, 4> gate_places{0, 1, 2, 3};
  // For the gates; then, for a GRU or an LSTM, for the new content; then, for an LSTM, for its output.
  std::vector<Activation> activations;
  std::optional<double> clip;  // A bound on each gate before its activation.
  Rows rows = Rows::exact;
  bool resets_after_matmul = false;  // For a GRU.
  bool couples_forget_gate = false;  // For an LSTM: it forgets as much as it takes in.
};

struct Recurrence {
  Value outputs;  // [steps, batch, hidden]
  Values state;   // The hidden state, then an LSTM's cell state; each [batch, hidden].
};

// The state after one step on `x` [batch, features].
Values step_cell(Builder& b, const Cell& cell, Value x, const Values& state);

// Runs `cell` over `x` [steps, batch, features] from `state`. With `lengths` [batch], each row has only that many
// steps, and its outputs past them are zero.
Recurrence run_cell(Builder& b, const Cell& cell, Value x, const Values& state, Value lengths, bool is_reversed);

}  // namespace pliant
