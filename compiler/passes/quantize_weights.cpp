#include "compiler/passes/quantize_weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/progress.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/quantize.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/weights/codes.h"
#include "compiler/passes/weights/layers.h"
#include "compiler/passes/weights/plain_matmuls.h"
#include "ops/matrix/tiles/narrow_format.h"

namespace pliant {
namespace {

// Less would save little, and a short block pays too much for its scale.
constexpr int64_t kFewMatrixWeights = 1 << 12, kFewTableWeights = 1 << 16, kShortestBlock = 16;

constexpr int64_t kFewestWords = 4096;  // A table of positions may have the shape of an inner layer.

int64_t count_of(Value constant) { return product(constant.shape()).constant_term(); }

bool are_large_matrices(Value matrices) {
  return matrices.dtype() == DType::f32 && (matrices.dim(-2) * matrices.dim(-1)).constant_term() > kFewMatrixWeights &&
         matrices.dim(-2).constant_term() >= kShortestBlock;
}

bool is_large_table(Value table) {
  return count_of(table) > kFewTableWeights && table.dim(1).constant_term() >= kShortestBlock;
}

// Whether the weights come from a type that is as narrow already, or from a formula or far fewer numbers.
bool is_compact(const ConstantValues& constants, Value weights, DType type) {
  constexpr int64_t kMostSpread = 4;
  int64_t stored = 0;
  for (const Value step : constants.steps_to(weights)) {
    if (is_op(step, Op::constant)) stored += count_of(step);
    const bool is_as_narrow = step.dtype() != DType::boolean && info(step.dtype()).bits <= std::max(info(type).bits, 8);
    if (is_as_narrow && count_of(step) * kMostSpread >= count_of(weights)) return true;
  }
  return stored * kMostSpread < count_of(weights);
}

// Other weights would become f32 again, and lose precision for nothing.
bool stays_narrow(const WeightLayer& layer) {
  if (!layer.pack) return true;
  const Value weights = layer.weights;
  return product(weights.shape()) == weights.dim(-2) * weights.dim(-1) &&
         proves_less_equal(weights.dim(-2), matrix::kDeepestNarrowMatrix);
}

// Whether the matrix has a column for each row of an embedding table, as the one that gives a language model's logits
// does. No later layer evens out its errors.
bool scores_a_vocabulary(const WeightLayer& layer, std::span<const WeightLayer> layers) {
  return std::ranges::any_of(layers, [&](const WeightLayer& table) {
    return !table.pack && is_large_table(table.weights) && table.weights.dim(0) == layer.weights.dim(-1) &&
           table.weights.dim(1) == layer.weights.dim(-2) && table.weights.dim(0).constant() >= kFewestWords;
  });
}

// Nothing if the layer is better left as it is.
std::optional<WeightCodes> codes_of(const WeightLayer& layer, const ConstantValues& constants, DType type) try {
  const bool is_large = layer.pack ? are_large_matrices(layer.weights) : is_large_table(layer.weights);
  if (!is_large || !stays_narrow(layer) || layer.weights.dtype() == DType::f64 ||
      is_compact(constants, layer.weights, type))
    return std::nullopt;
  const std::optional<Tensor> weights = constants.floats_of(layer.weights);
  if (!weights || !std::ranges::all_of(weights->elements<float>(), [](float weight) { return std::isfinite(weight); }))
    return std::nullopt;
  return layer.pack ? encode_matrices(*weights, type) : encode_table(*weights, type);
} catch (const Error& error) {
  if (error.code() != ErrorCode::usage) throw;
  throw error.within(fmt::format("layer {:?}", layer.name));
}

Value append_node(Module& module, Region& region, Node node, const Type& type) {
  node.parent = &region;
  node.results.clear();
  return module.add_result(*region.nodes.emplace_back(module.new_node(std::move(node))), type);
}

class WeightRewriter {
 public:
  WeightRewriter(Module& module, DType type) : module_(module), type_(type) {}

  void add(const WeightLayer& layer, WeightCodes codes) {
    const Layer& added = layers_.emplace_back(layer, std::move(codes), std::ssize(layers_));
    if (layer.pack) by_node_.emplace(layer.pack, &added);
    for (const Node* user : layer.users) by_node_.emplace(user, &added);
  }

  void add_switches() {
    module_.metadata.clear();
    for (const Layer& layer : layers_) module_.metadata[fmt::to_string(layer.position)] = layer.found.name;
    const int64_t count = std::ssize(layers_);
    const Tensor all = Tensor::allocate(DType::boolean, std::array{count});
    std::ranges::fill(all.elements<uint8_t>(), 1);
    for (IrFunction& function : module_.functions) {
      std::string name = "quantized_layers";
      while (std::ranges::count(function.input_names, name) > 0) name += '_';
      function.defaults[function.input_names.size()] = all;
      function.input_names.push_back(name);
      const Value switches = module_.add_parameter(*function.body, Type::tensor(DType::boolean, {count}));
      for_each_node(*function.body, [&](Node& node) {
        if (by_node_.contains(&node)) switches_[&node] = switches;
        if (node.op == Op::call && std::ranges::count(module_.functions, node.text, &IrFunction::name) > 0)
          node.operands.push_back(switches);
      });
    }
  }

  void rewrite() {
    edit_nodes(module_, [&](Node& node, Builder& b, Replacements& replacements) {
      const auto [first, last] = by_node_.equal_range(&node);
      for (auto entry = first; entry != last; ++entry) {
        const Layer& layer = *entry->second;
        if (!layer.found.pack) {
          rewrite_lookups(node, layer, b);
        } else if (node.op == Op::pack) {
          packs_[&layer] = pack_codes(node, layer.codes, b);
        } else {
          replacements.add(node.result(), multiply(node, layer, b));
        }
      }
    });
  }

 private:
  struct Layer {
    const WeightLayer& found;
    WeightCodes codes;
    int64_t position;
  };

  Value pack_codes(Node pack, const WeightCodes& encoded, Builder& b) const {
    const Value codes = b.constant(encoded.codes), original = pack.result();
    if (encoded.scales) {
      const Quantization how{
          .scale = b.constant(*encoded.scales), .axis = codes.rank() - 2, .block_size = encoded.block_size};
      pack.operands[0] = dequantize(b, codes, how, DType::f32);
    } else {
      pack.operands[0] = cast(b, codes, DType::f32);
    }
    return append_node(module_, *original.region(), std::move(pack), original.type());
  }

  Value multiply(const Node& original, const Layer& layer, Builder& b) const {
    Node quantized = original;
    quantized.operands[1] = packs_.at(&layer);
    if (original.op == Op::matmul && is_integer(type_)) quantized.dims = {1};  // Rows::may_be_bytes.
    const Type& type = original.result().type();
    if (switches_.empty()) return append_node(module_, *original.parent, std::move(quantized), type);

    const Dim is_on = b.element(b.scalar(switches_.at(&original)[{layer.position}]));
    Node branch{.op = Op::branch, .dims = {is_on}, .source = original.source};
    for (const Node& choice : {quantized, original}) {
      Region& arm = *branch.regions.emplace_back(module_.new_region());
      arm.yields = {append_node(module_, arm, choice, type)};
    }
    return append_node(module_, *original.parent, std::move(branch), type);
  }

  void rewrite_lookups(Node& node, const Layer& layer, Builder& b) const {
    const Value codes = b.constant(layer.codes.codes);
    const Value scales = layer.codes.scales ? b.constant(*layer.codes.scales) : Value();
    rewrite_loads(node, [&](const Expr& load) -> std::optional<Expr> {
      if (load->tensor != layer.found.weights) return std::nullopt;
      const Expr code = cast(load_from(codes, load), DType::f32);
      const Expr weight = scales ? code * scales.at({load->operands[0], Dim(0)}) : code;
      if (switches_.empty()) return cast(weight, load.type());
      return cast(select(switches_.at(&node)[{layer.position}], weight, widened(load)), load.type());
    });
  }

  Module& module_;
  DType type_;
  std::deque<Layer> layers_;
  std::unordered_multimap<const Node*, const Layer*> by_node_;
  std::unordered_map<const Node*, Value> switches_;  // The input of the function that the node is in.
  std::unordered_map<const Layer*, Value> packs_;
};

}  // namespace

void quantize_weights(Module& module, DType type, std::span<const std::string> left_out, bool is_switchable) {
  // After these, weights that a loop only carries are constants, and matmuls with the same weights share their pack.
  remove_dead_code(module);
  hoist_invariants(module);
  make_matmuls_plain(module, [&](const ConstantValues& constants, Value matrices) {
    return are_large_matrices(matrices) && !is_compact(constants, matrices, type);
  });
  share_common_nodes(module);

  const ConstantValues constants(module);
  std::vector<WeightLayer> layers = find_layers(module, constants);
  const std::vector<WeightLayer> all = layers;
  leave_out(layers, left_out);
  WeightRewriter rewriter(module, type);
  for (size_t done = 0; const WeightLayer& layer : layers) {
    ProgressScope::report("quantizing weights", done++, layers.size());
    // A table would take a byte for each i4 anyway.
    const bool needs_bytes = type == DType::i4 && (!layer.pack || scores_a_vocabulary(layer, all));
    if (std::optional<WeightCodes> codes = codes_of(layer, constants, needs_bytes ? DType::i8 : type))
      rewriter.add(layer, *std::move(codes));
  }
  if (is_switchable) rewriter.add_switches();
  rewriter.rewrite();
  remove_dead_code(module);
}

}  // namespace pliant
