// If, Loop and Scan.
#include "compiler/operators/any_rank.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/sequence.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::control_flow_family {
namespace {

Values slice_of(const Values& values, size_t begin, size_t end) {
  return {values.begin() + static_cast<int64_t>(begin), values.begin() + static_cast<int64_t>(end)};
}

Values present_inputs(const OnnxNode& node, size_t first) {
  Values inputs;
  for (size_t i = first; i < node.inputs.size(); ++i) inputs.push_back(node.input(i));
  return inputs;
}

Values build_at_least(const Subgraph& graph, const Values& arguments, size_t count) {
  Values outputs = graph.build(arguments);
  if (outputs.size() < count)
    throw Error(ErrorCode::model, "expected a subgraph with at least {} outputs, found {}", count, outputs.size());
  return outputs;
}

Dim only_element(Builder& b, Value x, DType dtype, std::string_view name) {
  if (!x.type().is_tensor() || x.dtype() != dtype)
    throw Error(ErrorCode::model, "expected {} to be one {}, found {}", name, dtype, x.type());
  return b.element(for_each_rank(b, x, [&](Value ranked) { return Values{b.reshape(ranked, {})}; })[0]);
}

Outputs if_node(OnnxNode& node) {
  const Subgraph &if_true = node.graph("then_branch"), &if_false = node.graph("else_branch");
  return node.branch(
      only_element(node.b, node.input(0), DType::boolean, "the condition"), [&] { return if_true.build({}); },
      [&] { return if_false.build({}); });
}

// A body that cannot run for these shapes fails only the runs that enter it. The others have empty scans, of the types
// that the body declares from its output `first_scan` on.
Values run_loop(OnnxNode& node, const Subgraph& body, size_t first_scan, const Dim& trips, const Values& initial,
                const Builder::LoopBody& iterate) {
  Builder& b = node.b;
  try {
    return loop_with_any_scans(b, trips, initial, iterate, &node.settled_types());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::model || b.decide(less_equal(trips, 0)) == 0) throw;
    Values results = initial;
    for (size_t output = first_scan; results.size() < node.output_count(); ++output) {
      const std::optional<Type> slice = body.declared_output(output);
      if (!slice) throw;
      Dims shape{0};
      for (const Dim& size : slice->shape) shape.push_back(max(size, 0));
      results.push_back(fill(b, shape, constant_bits(slice->dtype, 0)));
    }
    b.require(less_equal(trips, 0), std::string("these inputs enter a loop that cannot run: ") + error.what());
    return results;
  }
}

Outputs loop_node(OnnxNode& node) {
  Builder& b = node.b;
  const Subgraph& body = node.graph("body");
  const Value limit = node.optional_input(0), condition = node.optional_input(1);
  const Values initial = present_inputs(node, 2);
  Dim trips = limit ? only_element(b, limit, DType::i64, "the trip count") : Dim(saturating::kMax);
  const bool is_unbounded = trips.range().low > kMaxElements;
  if (condition) trips = select(only_element(b, condition, DType::boolean, "the condition"), trips, 0);

  // These two are as the body's last build left them, when the carried types have settled.
  Values yielded;
  bool scans_for_ever = false;
  const auto iterate = [&](const Dim& counter, const Values& carried) {
    // Exporters declare these two as scalars or as vectors of one.
    Values arguments{b.scalars(DType::i64, Dims(body.declares_vector(0), 1), {counter}),
                     b.scalars(DType::boolean, Dims(body.declares_vector(1), 1), {1})};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Values outputs = build_at_least(body, arguments, 1 + carried.size());
    yielded = slice_of(outputs, 1, 1 + carried.size());
    const Values scans = slice_of(outputs, 1 + carried.size(), outputs.size());
    // The standard ignores this in a loop without a condition input, but that is how ONNX Script writes `break`.
    const Dim proceed = only_element(b, outputs[0], DType::boolean, "the body's condition");
    // Such a loop is refused below. Until then it gets an exit, as its scans would have no valid type.
    scans_for_ever = is_unbounded && proceed == 1 && !scans.empty();
    return Builder::Iteration{.carried = yielded, .scans = scans, .proceed = scans_for_ever ? 0 : proceed};
  };
  Values results = run_loop(node, body, 1 + initial.size(), trips, initial, iterate);
  if (scans_for_ever)
    b.require(less_equal(trips, 0),
              "the loop never ends, so its scan outputs would be infinite: expected a trip count or a condition that "
              "can become false, found a body whose condition is always true");
  // The results have the body's types: a value may start as an optional, and come out plain.
  for (size_t i = 0; i < yielded.size(); ++i)
    if (!yielded[i].type().is_optional) results[i] = b.unwrap(results[i]);
  return results;
}

// An attribute with one number for each scanned tensor, which are all 0 if it is absent.
std::vector<int64_t> read_each(OnnxNode& node, std::string_view name, size_t count) {
  std::vector<int64_t> numbers = node.integers(name, std::vector<int64_t>(count));
  if (numbers.size() != count)
    throw Error(ErrorCode::model, "expected {} numbers in {}, found {}", count, name, numbers.size());
  return numbers;
}

// Gives the last state and then the outputs. Everything is scanned along axis 0.
Values scan(OnnxNode& node, const Values& state, const Values& scanned, const std::vector<int64_t>& is_reversed) {
  Builder& b = node.b;
  const Subgraph& body = node.graph("body");
  Dim steps = scanned[0].dim(0);
  for (const Value x : scanned)
    steps = b.require_equal(steps, x.dim(0), "the scanned inputs must have one length, but have {} and {}");
  const auto iterate = [&](const Dim& counter, const Values& carried) {
    Values arguments = carried;
    for (size_t i = 0; i < scanned.size(); ++i)
      arguments.push_back(pick(b, scanned[i], 0, is_reversed[i] != 0 ? steps - 1 - counter : counter));
    const Values outputs = build_at_least(body, arguments, carried.size());
    return Builder::Iteration{slice_of(outputs, 0, carried.size()), slice_of(outputs, carried.size(), outputs.size())};
  };
  return run_loop(node, body, state.size(), steps, state, iterate);
}

// At opset 8 everything has a batch axis first, and each row may have a length of its own.
Values scan_each_row(OnnxNode& node, const Values& inputs, size_t state_count) {
  Builder& b = node.b;
  const Value lengths = node.optional_input(0);
  const Dim batch = inputs.back().dim(0), longest = inputs.back().dim(1);
  const std::vector<int64_t> is_reversed = read_each(node, "directions", inputs.size() - state_count);
  for (size_t i = 0; i < inputs.size(); ++i) {
    b.require_equal(batch, inputs[i].dim(0), "the inputs must have one batch size, but have {} and {}");
    if (i >= state_count)
      b.require_equal(longest, inputs[i].dim(1), "the scanned inputs must have one length, but have {} and {}");
  }
  if (lengths) require_shape(b, lengths, {batch}, "sequence_lens");
  if (lengths) require_between(b, lengths, 0, longest, "sequence_lens");

  return b.loop(batch, {}, [&](const Dim& row, const Values&) {
    const Dim length = lengths ? clamp(b.element(pick(b, lengths, 0, row)), 0, longest) : longest;
    Values own;
    for (const Value input : inputs) {
      own.push_back(pick(b, input, 0, row));
      if (own.size() > state_count) own.back() = narrow_axis(b, own.back(), 0, 0, length);
    }
    Values results = scan(node, slice_of(own, 0, state_count), slice_of(own, state_count, own.size()), is_reversed);
    for (size_t i = state_count; lengths && i < results.size(); ++i) {
      const Value x = results[i];
      results[i] = b.map(replaced(x.shape(), 0, longest), [&](const Dims& index) {
        return load_if(Expr(index[0]) < Expr(x.dim(0)), x, as_exprs(index));
      });
    }
    return Builder::Iteration{.scans = results};
  });
}

Outputs scan_node(OnnxNode& node) {
  Builder& b = node.b;
  const Values inputs = present_inputs(node, node.opset < 9 ? 1 : 0);
  const auto count = node.get<int64_t>("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs))
    throw Error(ErrorCode::model, "expected num_scan_inputs from 1 to {}, found {}", inputs.size(), count);
  const size_t state_count = inputs.size() - count;
  if (node.opset < 9) return scan_each_row(node, inputs, state_count);

  Values scanned = slice_of(inputs, state_count, inputs.size());
  const std::vector<int64_t> input_axes = read_each(node, "scan_input_axes", count);
  for (int64_t i = 0; i < count; ++i) scanned[i] = move_axis(b, scanned[i], input_axes[i], 0);
  Values results =
      scan(node, slice_of(inputs, 0, state_count), scanned, read_each(node, "scan_input_directions", count));

  const size_t output_count = results.size() - state_count;
  const std::vector<int64_t> output_axes = read_each(node, "scan_output_axes", output_count),
                             is_reversed = read_each(node, "scan_output_directions", output_count);
  for (size_t i = 0; i < output_count; ++i) {
    Value& output = results[state_count + i];
    output = move_axis(b, is_reversed[i] != 0 ? reverse(b, output, 0) : output, 0, output_axes[i]);
  }
  return results;
}

const OperatorFamily kFamily{
    {"If", if_node, kAnyRank},
    {"Loop", loop_node, kAnyRank},
    {"Scan", scan_node},
};

}  // namespace
}  // namespace pliant::onnx_import::control_flow_family
