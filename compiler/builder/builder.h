#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/ir.h"
#include "vm/core/error.h"

namespace pliant {

namespace matrix {
enum class EmptyRows : uint8_t;
}

// Whether a matmul of quantized weights may round its rows to int8, by blocks. That is faster, and less exact.
enum class Rows : uint8_t { exact, may_be_bytes };

// f32 by f32, u8 by i8, or the same bytes as `Builder::words_of` gives them.
bool has_matrix_kernel(DType rows, DType weights);

// Appends core operations to a region, folding them and reusing earlier ones as it goes. What cannot be typed, or is
// sure to fail, throws a model error. Everything else is built from these, in compiler/operators/.
class Builder {
  struct Scope;

 public:
  using Body = std::function<Expr(const Dims& index)>;

  Builder(Module& module, Region& body);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  Module& module() const { return module_; }
  // New nodes remember this source.
  SourceId source() const { return source_; }
  void set_source(SourceId source) { source_ = source; }

  // Constants and registers.

  Value constant(const Tensor& tensor);
  // The elements, if they are known now. Small results of constants are; large ones are folded by a pass.
  std::optional<Tensor> constant_value(Value value) const;
  Value scalar(const Expr& value);  // A tensor of rank 0.
  Value scalars(DType dtype, const Dims& shape, Dims elements);
  Value vector(const Dims& elements) { return scalars(DType::i64, {std::ssize(elements)}, elements); }
  // The elements of an integer or bool tensor of fixed shape: formulas where they are known, else read at run time.
  Dims elements(Value value);
  Dim element(Value value);  // Of a tensor that must hold exactly one.

  // Fails the run unless `condition`. Each "{}" in `message` stands for one of `values`.
  void require(const Dim& condition, std::string message, const Dims& values = {});
  // Requires a == b, with those two as the message's values, and gives the simpler one.
  Dim require_equal(const Dim& a, const Dim& b, std::string message);
  // A constant, if the branches and checks on the way here decide `condition`; otherwise `condition`.
  Dim decide(const Dim& condition) const;

  // What becomes of a sum, or of a multiple by a constant, that may not fit an int64.
  enum class LinearOverflow : uint8_t { wraps, fails };
  // An integer or bool expression as a formula, unless it might wrap around. A product of sizes does not, if a tensor
  // that is built already has about that many elements; a check then fails the run where that tensor is too large.
  std::optional<Dim> checked_dim(const Expr& expr, LinearOverflow overflow = LinearOverflow::wraps);
  // A new symbol for a formula that has grown long, so that what is built on it costs no more than on an input's size.
  Dim shortened(const Dim& formula);
  // `x` with the same elements, and with such symbols in its shape. Front ends pass each result through this.
  Value shortened(Value x);

  // Tensors.

  // Sizes must be known not to be negative, by construction or by a check. `body` must not add nodes that use its
  // index. Its type is the result's.
  Value map(const Dims& shape, const Body& body);
  // Inside a body: one of the reduce_ operations over all indices below `extents`, which must not mention an index.
  Expr reduce(Operation operation, const Dims& extents, const Body& body);
  Expr sum(const Dims& extents, const Body& body) { return reduce(Operation::reduce_sum, extents, body); }
  Expr checked(const Expr& index, const Dim& size) const { return check_index(index, size, source_); }

  struct Assignment {
    Exprs index;
    Expr value;
  };
  // `base` after one assignment for each index below `domain`, in order. `current` is the tensor so far.
  Value update(Value base, const Dims& domain,
               const std::function<Assignment(const Dims& index, Value current)>& assign);

  // An operator's result `x` in the type that the model gives it. If that rounds an f32 to a half, later arithmetic
  // still reads the f32, also through views, reshapes, concatenations and other maps that only pick elements. The half
  // is computed only where it is stored: in outputs, sequences, updates and the state of loops.
  Value stored_as(Value x, DType dtype);

  Value reshape(Value x, const Dims& shape);        // Checks that the number of elements stays.
  Value concat(const Values& parts, int64_t axis);  // Checks that the other sizes agree.
  // f32 [batch..., m, k] times [batch..., k, n], plus [batch..., m, n] if given, with up to 2 batch axes. The caller
  // has checked the sizes. u8 times i8 gives exact i32 sums.
  Value matmul(Value a, Value b, Value addend = {}, Rows rows = Rows::exact);

  // The same, where `b` is packed already, and has `columns` columns. `format` is the node's dims.
  Value packed_matmul(Value a, Value packed, const Dim& columns, Value addend = {}, Dims format = {});
  Value pack(Value matrices);
  // Each four u8 or i8 along `axis` as one u32 or i32, lowest first, with zeros past the last.
  Value words_of(Value bytes, int64_t axis);
  // The patches of f32 `x` [batch, groups, spatial..., run] times weights [groups, all taps * run, n], plus `bias`
  // [groups, n] if given, as [batch, positions..., groups, n]. u8, in runs of whole words that start at whole words,
  // times i8 gives i32. Weights [all taps, run] make it depthwise.
  Value convolve(Value x, const std::vector<Sliding>& window, const Dims& positions, Value weights, Value bias);
  // The node `attention`. `scoring` gives the score at an index from the product there.
  struct Attention {
    Value queries, keys, values, sinks;
    int64_t query_axis = 0;
    matrix::EmptyRows empty_rows{};
  };
  Value attention(const Attention& parts, const std::function<Expr(const Dims& index, const Expr& product)>& scoring);

  // Calls a kernel of ops/library/. Its arguments are the addresses of the results, then of the operands (all dense),
  // then `scalars`, then, if any of those tensors holds strings, the StringTable. Its range is [0, 1). A result whose
  // size depends on the data is made in two calls, or with room to spare and a count to slice it by.
  Values library(std::string name, const Values& operands, const Dims& scalars, const std::vector<Type>& results);

  // Sequences, maps, optionals and unknown ranks. Positions may count from the end, and are checked.

  Value list(DType dtype, const Values& items);
  Dim list_size(Value list);
  Value list_get(Value list, const Dim& position);
  Value list_insert(Value list, const Dim& position, Value item);
  Value list_erase(Value list, const Dim& position);
  // The map from `keys` [entries] to `values` [entries], or a sequence of such maps for values [maps, entries].
  Value map_of(Value keys, Value values);
  std::pair<Value, Value> entries_of(Value map);  // The keys and the values of a single map.
  Value none(Type content);
  Value some(Value content);
  Dim present(Value optional);
  Value unwrap(Value optional);  // Checks that it is present.
  Dim rank_of(Value tensor);
  Value shape_of(Value tensor);
  Value with_rank(Value tensor, int64_t rank);  // Checks the rank.

  // Control flow.

  using Arm = std::function<Values()>;

  using Continuation = std::function<Values(const Values& results)>;
  // An arm that throws a model error becomes a check that it is not taken. Results whose sizes differ between the
  // arms get new symbols, and those whose ranks differ are unranked.
  Values branch(const Dim& condition, const Arm& if_true, const Arm& if_false);
  // Gives rest(results of the branch). If the arms differ in rank and `may_clone` agrees, `rest` is built in each of
  // them, and the flag is true. If not, `rest` is not called, and the branch's own results come back.
  std::pair<Values, bool> branch_or_clone(const Dim& condition, const Arm& if_true, const Arm& if_false,
                                          const std::function<bool()>& may_clone, const Continuation& rest);

  // The steps of `branch`, for a caller that must see both arms before it knows what they should give.
  struct BuiltArm {
    std::shared_ptr<Scope> scope;
    Values results;
    std::optional<Error> failure;
  };
  std::array<BuiltArm, 2> open_arms(const Dim& condition);
  void extend(BuiltArm& arm, const Arm& build);
  bool is_defined_outside(const Dim& dim, const BuiltArm& arm) const;
  Values finish_branch(const Dim& condition, BuiltArm& first, BuiltArm& second);

  // Keeps what `build` adds only if it gives true.
  bool attempt(const std::function<bool()>& build);

  struct Iteration {
    Values carried;
    Values scans;     // Stacked along a new first axis.
    Dim proceed = 1;  // Whether to go on after this iteration.
  };
  using LoopBody = std::function<Iteration(const Dim& counter, const Values& carried)>;
  // Runs `body` up to `trips` times (not at all if that is negative), and gives the last carried values and then the
  // scans. Carried values may change in size and rank, so `body` is built again until their types settle.
  // `settled`, if given, remembers those types, so that building the same loop again starts from them.
  Values loop(const Dim& trips, const Values& initial, const LoopBody& body, std::vector<Type>* settled = nullptr);
  bool is_in_loop() const;

  // The results of a function or an import from compiler/builder/functions.h. Checks the arguments against its
  // signature.
  Values call(const IrFunction& callee, Values arguments);

 private:
  // A region that is being built.
  struct Scope {
    Region* region = nullptr;
    Scope* parent = nullptr;
    int depth = 0;
    std::unordered_set<Node*, SameComputation, SameComputation> computed;
    std::unordered_map<Value, Dims> read_elements;
    std::unordered_set<Dim> facts;
  };
  class Entered;

  std::unique_ptr<Scope> new_scope();
  Node& append(Node node);
  Value add(Node node, Type type);  // Reuses an equal node.
  Dim add_scalar(Node node, Range range);
  Value add_with_new_sizes(Node node, const Type& pattern);
  Dims new_indices(const Dims& extents);
  std::optional<Value> fold(const Node& map, const Dims& shape);
  Value add_concat(const Values& parts, int64_t axis, const Dims& shape);
  void set_unrounded(Value half, Value wide);
  void set_unrounded_like(Value half, Value wide);
  void join_unrounded(Value joined, const Values& parts, int64_t axis);
  const Dims* known_elements(Value value) const;
  bool is_bounded_by_tensors(const Dim& formula) const;
  std::optional<Values> short_groups(const Values& parts, int64_t axis);
  Dim list_position(Value list, const Dim& position, int64_t extra);

  void adopt(const Scope& inner);
  bool is_defined_outside(const Dim& dim, const Region& region) const;
  Values finish_loop(const Dim& trips, const Values& initial, const std::vector<Type>& types, Region& region,
                     const Iteration& iteration);
  Values loop_with_changing_scans(const Dim& trips, const Values& initial, const LoopBody& body, const Values& scans);

  Module& module_;
  Scope root_;
  Scope* scope_ = &root_;
  SourceId source_ = 0;
  int64_t next_index_ = 0;          // In the body being built.
  std::vector<ValueData*> halves_;  // Those that have an unrounded form.
};

}  // namespace pliant
