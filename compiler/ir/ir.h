#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/expr.h"
#include "compiler/shape/dim_table.h"
#include "vm/program/signature.h"
#include "vm/run/string_table.h"

namespace pliant {

// identifier, name in the text form, meaning. "Boxed" is explained at is_boxed.
#define PLIANT_OPS(X)                                                                                                  \
  X(constant, "constant", "the elements of `tensor`")                                                                  \
  X(scalars, "scalars", "a small integer or bool tensor of fixed shape, whose elements are `dims`")                    \
  X(read, "read", "a scalar: the element of integer or bool operand 0 at the index `dims`")                            \
  X(check, "check", "fails the run unless dims[0]; the message is `text`, with the other dims for its {}")             \
  X(map, "map", "each element is body[0], with index n running along axis n; the operands are what it loads")          \
  X(view, "view", "a map whose body is one load at an affine index; it shares the memory of what it loads")            \
  X(update, "update",                                                                                                  \
    "operand 0 after, for each index over `dims` in order, its element at body[1...] is set to body[0], which may "    \
    "load from the result to see the elements so far; the other operands are what the body loads")                     \
  X(reshape, "reshape", "operand 0's elements, in order, in the result's shape")                                       \
  X(concat, "concat", "the operands joined along the axis `number`")                                                   \
  X(pack, "pack", "f32 or i32 [batch..., k, n] as panels, [batch..., ceil(n / 16), k, 16]; up to 2 batch axes")        \
  X(matmul, "matmul",                                                                                                  \
    "operand 0 [batch..., m, k] times packed operand 1, plus operand 2 [batch..., m, n] if any. Rows of u8, or of "    \
    "u32 with four u8 in each, meet words of four i8, and give i32. For rows of f32, `dims` may be 1, which allows "   \
    "rounding them to int8, or the "                                                                                   \
    "last four arguments of matrix::kNarrowMatmul")                                                                    \
  X(convolve, "convolve",                                                                                              \
    "the patches of operand 0 [batch, groups, up to 3 axes, run] times packed operand 1 [groups, ...], plus operand "  \
    "2 "                                                                                                               \
    "[groups, n] if any, as [batch, positions..., groups, n]. `dims` has the taps, stride, dilation and zeros "        \
    "before, "                                                                                                         \
    "for each axis; without those there is one patch, and no axis of positions. Then it may have the three numbers "   \
    "of "                                                                                                              \
    "matrix::kNarrowConvolve. Integers are as in matmul. If operand 1 is plain [taps, run], there is one "             \
    "group, and each element of a run meets only its own weights")                                                     \
  X(attention, "attention",                                                                                            \
    "the values, operand 2 [a, b, c, n, w], weighed by the softmax of body[0] over the products of the queries, "      \
    "operand 0 [a, b, c, m, k], with the keys, operand 1 [a, b, c, n, k]. The result is [a, b, c, w] with m before "   \
    "axis dims[0]. dims[1] is a matrix::EmptyRows. If dims[2], operand 3 [a, b, c] has the sinks. The body runs over " \
    "[a, b, c, m, n], and may load `product_in`; the other operands are what else it loads")                           \
  X(grow, "grow",                                                                                                      \
    "operand 0 with the axis that has a new size at least dims[0] long. The two may share memory, which an update of " \
    "the result changes in place")                                                                                     \
  X(library, "library", "the kernel named `text`, given the addresses of the results and operands, then `dims`")       \
  X(loop, "loop",                                                                                                      \
    "runs its region up to dims[0] times, until the region's `proceed` is 0. The region takes a counter and the "      \
    "carried values, which start as the operands; it yields their next values and then one slice of each scan. The "   \
    "results are the last carried values, the scans, and, unless `proceed` is 1, the number of trips as a scalar")     \
  X(branch, "if", "what region 0 yields if dims[0], else what region 1 yields")                                        \
  X(call, "call", "the results of the function or import named `text`")                                                \
  X(convert, "convert", "operand 0, which is known to have the result's type")                                         \
  X(rank, "rank", "a scalar: the rank of operand 0")                                                                   \
  X(shape, "shape", "the shape of operand 0, whose rank need not be known")                                            \
  X(none, "none", "an empty optional")                                                                                 \
  X(present, "present", "a scalar: whether optional operand 0 holds something")                                        \
  X(list, "list", "the sequence of the operands, or the map whose keys and values they are")                           \
  X(list_size, "list_size", "a scalar: the length of operand 0")                                                       \
  X(list_get, "list_get", "item dims[0] of operand 0. The items of a map are its keys and its values")                 \
  X(list_insert, "list_insert", "operand 0 with operand 1 inserted before item dims[0]")                               \
  X(list_erase, "list_erase", "operand 0 without item dims[0]")

enum class Op : uint8_t {
#define X(id, ...) id,
  PLIANT_OPS(X)
#undef X
};

inline constexpr std::string_view kOpNames[] = {
#define X(id, name, ...) name,
    PLIANT_OPS(X)
#undef X
};
inline std::string_view format_as(Op op) { return kOpNames[static_cast<size_t>(op)]; }

// Passes recurse over regions, and nothing else.
inline constexpr int kMaxRegionDepth = 100;

// Nodes run in order. They may use what is defined before them, here or in the regions around.
struct Region {
  Node* owner = nullptr;  // Null for a function's body.
  Values parameters;
  std::vector<Node*> nodes;
  Values yields;
  Dim proceed = 1;  // For a loop's body.
};

struct Node {
  Op op = Op::constant;
  Values operands;
  Dims dims;
  Exprs body;
  std::vector<Region*> regions;
  Tensor tensor;  // Strings are i64 handles into Module::strings.
  std::string text;
  int64_t number = 0;

  Values results;
  Region* parent = nullptr;
  SourceId source = 0;
  std::vector<SourceId> absorbed;  // The sources of nodes that were merged into this one.
  bool fused = false;              // For a map: it shares a kernel with the node before it.
  bool native = false;             // For a loop: it becomes machine code, with all that is in it.
  bool guards_overflow = false;    // For a check: it keeps registers exact, and is no requirement of the model.

  Value result() const { return results[0]; }
};

// A function's types are those of its body's parameters and yields.
struct IrFunction {
  std::string name;
  Region* body = nullptr;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::map<size_t, Tensor> defaults;  // By input position; held like Node::tensor.
  std::string link_name;              // What it is exported or imported as. The model is exported even without one.
  size_t attribute_count = 0;         // Of an import: its last inputs are attributes.
};

class SourceNotes;

// Owns a program's IR in flat lists, so that nothing is destroyed recursively.
class Module {
 public:
  Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::deque<IrFunction> functions;  // The first is the model.
  std::deque<IrFunction> imports;    // Their bodies have no nodes, and yield the parameters of a region apart.
  SourceNotes* notes = nullptr;      // If someone wants to know; see compiler/ir/notes.h.
  DimTable dims;
  StringTable strings;
  std::vector<std::string> sources;  // By SourceId. Source 0 is the model as a whole.
  std::map<std::string, std::string> metadata;

  SourceId add_source(std::string description);
  Region* new_region();
  // The node is in no region yet. Its regions become its own.
  Node* new_node(Node node);
  // These two make the new value the definer of each size in `type` that is a symbol without one.
  Value add_result(Node& node, Type type);
  Value add_parameter(Region& region, Type type);
  size_t value_count() const { return values_.size(); }

  // The scalar that is `symbol`, or the first tensor that has it as a size. Null if there is none.
  Value definer(const Atom* symbol) const;
  // Makes a new scalar, a result of `node`, the definer of a symbol that has one already.
  void redefine(const Dim& symbol, Node& node) { definers_[symbol.as_atom()] = add_result(node, Type::scalar(symbol)); }
  // `pattern`, with a new symbol for each kVaries if it is a tensor.
  Type instantiate(Type pattern);

 private:
  Value new_value(ValueData data);

  std::deque<Region> regions_;
  std::deque<Node> nodes_;
  std::deque<ValueData> values_;
  std::unordered_map<const Atom*, Value> definers_;
};

// Whether `value` is born as a counted object, which carries its own shape, rather than as bare memory. That is so
// for inputs, sequences, optionals, and tensors that control flow gives an unknown rank or new symbols.
bool is_boxed(const Module& module, Value value);

// The parts of a loop.
inline size_t carried_count(const Node& loop) { return loop.operands.size(); }
inline bool has_early_exit(const Node& loop) { return loop.regions[0]->proceed != 1; }
inline Value carried_parameter(const Node& loop, size_t i) { return loop.regions[0]->parameters[1 + i]; }
inline const Dim& symbol_of(Value scalar) { return scalar.type().shape[0]; }

// How a convolution's window moves along one axis.
struct Sliding {
  Dim taps, stride = 1, dilation = 1, before = 0;
};
inline constexpr size_t kDimsOfSliding = 4;
std::vector<Sliding> window_of(const Node& convolve);
std::span<const Dim> narrow_format_of(const Node& convolve);  // Empty unless its weights are narrow.
inline bool is_depthwise(const Node& convolve) { return convolve.operands[1].rank() == 2; }

// The parts of attention.
Dims score_shape(const Node& attention);
Expr product_in(const Node& attention);  // What stands for the product of a query and a key in its body.

inline bool is_op(Value value, Op op) { return value.node() && value.node()->op == op; }
// Whether the op only computes one tensor from others, with no region and no new symbol.
bool is_pure(Op op);
// The axis of `value` whose size it defines, if there is exactly one.
std::optional<int64_t> only_new_axis(const Module& module, Value value);

// How many of the first operands are not just what the body loads.
size_t direct_operands(const Node& node);
// Sets the other operands of a node with a body to the tensors that it loads.
void refresh_operands(Node& node);
// Whether the body of a map makes it a view.
bool is_view_body(const Expr& body);
// Whether running the node can fail, memory aside. It does not look into regions.
bool can_fail(const Node& node);
// Whether the node calls a kernel that gives other numbers each time. Its dims[0] is then 0 unless it has a seed.
bool draws_random_numbers(const Node& node);

// Visits nodes in order, each before those in its regions.
void for_each_node(const Region& region, const std::function<void(Node&)>& visit);
// Visits each value that the node itself needs: its operands, and the definers of the symbols in its dims, its body
// and its results' types. Some may be visited twice. It does not look into regions.
void for_each_use(const Module& module, const Node& node, const std::function<void(Value)>& visit);
void for_each_definer(const Module& module, const Dim& dim, const std::function<void(Value)>& visit);
// Whether `region` is `outer` or lies within it.
bool is_within(const Region* region, const Region* outer);
// The innermost loop that holds `region`, or null.
const Node* loop_around(const Region* region);

// For finding a node that repeats another. Only for nodes with one result that define no symbol and have no region.
struct SameComputation {
  size_t operator()(const Node* node) const;
  bool operator()(const Node* a, const Node* b) const;
};

}  // namespace pliant
