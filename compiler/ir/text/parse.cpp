// Functions, regions and nodes from text.
#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "compiler/ir/notes.h"
#include "compiler/ir/text.h"
#include "compiler/ir/text/parse_expr.h"
#include "compiler/ir/text/spelling.h"
#include "compiler/ir/verify.h"

namespace pliant {
namespace text {
namespace {

using Kind = Token::Kind;

constexpr int kMaxViewDepth = 64;  // The layout of a view is found from that of its operand, by recursion.

int view_depth(const Node* node) {
  int depth = 0;
  // The IR is not verified yet, and a view that loads itself has no end.
  for (; depth <= kMaxViewDepth && node && node->op == Op::view && !node->operands.empty(); ++depth)
    node = node->operands[0].node();
  return depth;
}

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), exprs_(tokens_, module) {}

  void parse(std::string_view text) {
    try {
      tokens_.read(text);
      while (tokens_.accept("metadata")) {
        std::string& value = module_.metadata[tokens_.string()];
        tokens_.expect("=");
        value = tokens_.string();
      }
      for (bool more = tokens_.accept("strings"); more; more = tokens_.accept(","))
        module_.strings.intern(tokens_.string());
      do tokens_.at("import") ? import() : function();
      while (!tokens_.at(Kind::end) || module_.functions.empty());
    } catch (const Error& error) {
      throw Error(ErrorCode::model, "{}: {}", tokens_.place_of(tokens_.blamed()), error.what());
    }
    verify(module_, [&](const Region& region, const Node* node) {
      if (!node) return tokens_.place_of(region_starts_.at(&region));
      return fmt::format("{}: {}", tokens_.place_of(node_starts_.at(node)), node->op);
    });
  }

 private:
  std::string function_name() {
    tokens_.expect("@");
    if (tokens_.at(Kind::string)) return tokens_.string();
    if (!tokens_.at(Kind::name)) tokens_.unexpected("the name of a function");
    return std::string(tokens_.next().text);
  }

  // The name and the inputs.
  IrFunction head(Region& body) {
    IrFunction function{.name = function_name(), .body = &body};
    if (!function_names_.insert(function.name).second)
      tokens_.fail(tokens_.blamed(), "@{} is already defined", function.name);
    tokens_.expect("(");
    tokens_.list(")", [&] { input(function); });
    return function;
  }

  std::string link_name() {
    std::string name = tokens_.string();
    if (name.empty()) tokens_.fail(tokens_.blamed(), "expected a name, found an empty string");
    return name;
  }

  void import() {
    Region& body = new_region();
    const size_t scope = exprs_.open_scope();
    tokens_.expect("import");
    IrFunction function = head(body);
    if (tokens_.accept("with")) {
      tokens_.expect("(");
      tokens_.list(")", [&] {
        input(function);
        ++function.attribute_count;
      });
    }
    tokens_.expect("->");
    tokens_.expect("(");
    IrFunction results{.body = module_.new_region()};
    tokens_.list(")", [&] { input(results); });
    if (!results.defaults.empty()) tokens_.fail(tokens_.blamed(), "an output cannot have a default");
    body.yields = results.body->parameters;
    function.output_names = std::move(results.input_names);
    function.link_name = tokens_.accept("as") ? link_name() : function.name;
    exprs_.close_scope(scope);
    module_.imports.push_back(std::move(function));
  }

  void function() {
    Region& body = new_region();
    const size_t scope = exprs_.open_scope();
    const bool is_exported = tokens_.accept("export");
    tokens_.expect("func");
    IrFunction function = head(body);
    for (size_t i = 0; module_.notes && i < body.parameters.size(); ++i)
      module_.notes->add({function.input_names[i], body.parameters[i]}, 0, {}, module_.notes->size());
    const bool names_outputs = tokens_.accept("->");
    if (names_outputs) {
      tokens_.expect("(");
      tokens_.list(")", [&] { function.output_names.push_back(tokens_.string()); });
    }
    if (is_exported) function.link_name = tokens_.accept("as") ? link_name() : function.name;
    region(body, "return", scope);
    for (size_t i = 0; !names_outputs && i < body.yields.size(); ++i)
      function.output_names.push_back(fmt::format("output{}", i));
    module_.functions.push_back(std::move(function));
  }

  const Token& value_name() {
    if (!tokens_.at(Kind::value)) tokens_.unexpected("a value");
    return tokens_.next();
  }

  void input(IrFunction& function) {
    const Token& name = value_name();
    function.input_names.push_back(tokens_.at(Kind::string) ? tokens_.string() : std::string(name.text.substr(1)));
    tokens_.expect(":");
    exprs_.define_value(name, module_.add_parameter(*function.body, type()));
    if (tokens_.accept("=")) function.defaults[function.input_names.size() - 1] = elements(type());
  }

  Type type() {
    const auto opens = [&](std::string_view word) {
      const bool found = tokens_.accept(word);
      if (found) tokens_.expect("<");
      return found;
    };
    const bool is_optional = opens("optional"), is_sequence = opens("sequence");
    const bool is_map = !is_sequence && opens("map");
    Type type;
    if (is_map) {
      type.key_dtype = exprs_.dtype();
      tokens_.expect(",");
    }
    type.dtype = exprs_.dtype();
    tokens_.expect("[");
    if (tokens_.accept("...")) {
      if (tokens_.accept("{")) type.ranks = ranks();
      tokens_.expect("]");
      if (type.is_ranked()) type.shape.resize(std::countr_zero(type.ranks), kVaries);
    } else {
      tokens_.list("]", [&] { type.shape.push_back(size()); });
      Dims known = type.shape;
      std::ranges::replace(known, Dim(kVaries), Dim(1));
      type.ranks = Type::tensor(type.dtype, known).ranks;
    }
    for (int open = int{is_optional} + int{is_sequence || is_map}; open > 0; --open) tokens_.expect(">");
    type.is_optional = is_optional;
    type.kind = is_map ? Type::Kind::map : is_sequence ? Type::Kind::sequence : Type::Kind::tensor;
    return module_.instantiate(std::move(type));
  }

  RankSet ranks() {
    RankSet set = 0;
    tokens_.list("}", [&] {
      const auto rank = static_cast<uint64_t>(exprs_.element(DType::u64));
      if (rank > kMaxRank) tokens_.fail(tokens_.blamed(), "rank {} is past the limit of {}", rank, kMaxRank);
      set |= 1U << rank;
    });
    return set;
  }

  Dim size() {
    if (tokens_.accept("?")) return kVaries;
    const Token& start = tokens_.peek();
    const bool is_new = exprs_.at_new_symbol();
    const Dim size = is_new ? exprs_.define_symbol(kSizeRange) : exprs_.dim();
    if ((is_new || size.is_constant()) && size.range().low < 0) tokens_.fail(start, "a size cannot be negative");
    return size;
  }

  Tensor elements(const Type& type) {
    const Token& start = tokens_.peek();
    const std::optional<std::vector<int64_t>> shape = fixed_shape(type.shape);
    if (!type.is_ranked_tensor() || !shape) tokens_.fail(start, "a constant needs a fixed shape, but is {}", type);
    std::vector<int64_t> bits;
    tokens_.expect("[");
    tokens_.list("]", [&] { bits.push_back(exprs_.element(type.dtype)); });
    if (std::ssize(bits) != count_elements(*shape))
      tokens_.fail(start, "{} has {} elements, but {} are given", type, count_elements(*shape), bits.size());
    Tensor tensor = Tensor::allocate(type.dtype == DType::string ? DType::i64 : type.dtype, *shape);
    const size_t width = size_of(type.dtype);
    for (size_t i = 0; i < bits.size(); ++i)
      std::memcpy(static_cast<char*>(tensor.data()) + i * width, &bits[i], width);
    return tensor;
  }

  Region& new_region() {
    Region* region = module_.new_region();
    region_starts_.emplace(region, tokens_.peek());
    return *region;
  }

  void region(Region& region, std::string_view last_word, size_t scope) {
    if (depth_++ > kMaxRegionDepth)
      tokens_.fail(tokens_.peek(), "regions are nested past the limit of {}", kMaxRegionDepth);
    tokens_.expect("{");
    while (!tokens_.accept(last_word)) {
      if (tokens_.accept("let")) {
        exprs_.define_let();
      } else {
        node(region, last_word);
      }
    }
    for (bool more = tokens_.at(Kind::value); more; more = tokens_.accept(",")) region.yields.push_back(exprs_.value());
    if (tokens_.accept("while")) region.proceed = exprs_.dim();
    tokens_.expect("}");
    exprs_.close_scope(scope);
    --depth_;
  }

  // Passes over "results =", and gives where each result starts.
  std::vector<size_t> skip_results() {
    const std::string_view after = tokens_.peek(1).text;
    if (!tokens_.at(Kind::value) && !(exprs_.at_symbol() && (after == "=" || after == "in"))) return {};
    std::vector<size_t> starts{tokens_.position()};
    for (int brackets = 0; !tokens_.accept("=");) {
      if (tokens_.at(Kind::end) || (brackets == 0 && tokens_.at("}"))) tokens_.unexpected("'='");
      brackets += int{tokens_.at("[") || tokens_.at("<")} - int{tokens_.at("]") || tokens_.at(">")};
      if (tokens_.next().text == "," && brackets == 0) starts.push_back(tokens_.position());
    }
    return starts;
  }

  // Scalars are made first, since the types before them may use their symbols.
  void results(Node& node, const std::vector<size_t>& starts) {
    const size_t resume = tokens_.position();
    Values ordered(starts.size());
    for (const bool scalars : {true, false}) {
      for (size_t i = 0; i < starts.size(); ++i) {
        tokens_.seek(starts[i]);
        if (tokens_.at(Kind::value) == scalars) continue;
        if (scalars) {
          ordered[i] = module_.add_result(node, Type::scalar(exprs_.define_symbol(usual_range(node))));
        } else {
          const Token& name = tokens_.next();
          tokens_.expect(":");
          exprs_.define_value(name, ordered[i] = module_.add_result(node, type()));
          if (module_.notes) value_names_[ordered[i]] = name.text.substr(1);
        }
        tokens_.expect(i + 1 < starts.size() ? "," : "=");
      }
    }
    node.results = std::move(ordered);
    tokens_.seek(resume);
  }

  void node(Region& region, std::string_view last_word) {
    Node& node = *region.nodes.emplace_back(module_.new_node({.parent = &region}));
    const Token& start = node_starts_.emplace(&node, tokens_.peek()).first->second;
    const size_t first_note = module_.notes ? module_.notes->size() : 0;
    const std::vector<size_t> starts = skip_results();
    node.fused = tokens_.accept("fused");
    const auto* name = std::ranges::find(kOpNames, tokens_.peek().text);
    if (name == std::end(kOpNames))
      tokens_.unexpected(starts.empty() ? fmt::format("a node or '{}'", last_word) : "an op");
    tokens_.next();
    node.op = static_cast<Op>(name - std::begin(kOpNames));

    const bool needs_result = node.op == Op::constant || node.op == Op::map || node.op == Op::view ||
                              node.op == Op::update || node.op == Op::attention;
    if (needs_result) {
      results(node, starts);
      if (starts.size() != 1) tokens_.fail(start, "{} has one result, but {} are given", node.op, starts.size());
    }
    arguments(node);
    if (!needs_result) results(node, starts);
    if (view_depth(&node) > kMaxViewDepth)
      tokens_.fail(start, "views of views are past the limit of {}", kMaxViewDepth);

    if (tokens_.accept("from")) {
      node.source = exprs_.source();
      while (tokens_.accept(",")) node.absorbed.push_back(exprs_.source());
    }
    if (module_.notes) note(node, start, first_note);
  }

  void note(Node& node, const Token& start, size_t first_note) {
    if (node.source == 0) node.source = module_.add_source(fmt::format("{} at {}", node.op, tokens_.place_of(start)));
    std::vector<SourceNotes::Named> operands;
    for (const Value operand : node.operands) operands.push_back({value_names_[operand], operand});
    for (const Value result : node.results)
      if (result.type().kind != Type::Kind::scalar)
        module_.notes->add({value_names_[result], result}, node.source, operands, first_note);
  }

  void argument(Node& node) {
    if (tokens_.at(Kind::value)) {
      node.operands.push_back(exprs_.value());
    } else {
      node.dims.push_back(exprs_.dim());
    }
  }

  void plain_arguments(Node& node) {
    if (tokens_.peek().starts_line || tokens_.at("from") || tokens_.at("yield") || tokens_.at("return")) return;
    do argument(node);
    while (tokens_.accept(","));
  }

  void arguments(Node& node) {
    switch (node.op) {
      case Op::constant: node.tensor = elements(node.result().type()); return;
      case Op::check:
        node.dims = {exprs_.dim()};
        tokens_.expect(",");
        node.text = tokens_.string();
        while (tokens_.accept(",")) node.dims.push_back(exprs_.dim());
        node.guards_overflow = tokens_.accept("overflow");
        return;
      case Op::map:
      case Op::view:
        node.body = exprs_.body(node.result().shape(), node.result().dtype(), false);
        return refresh_operands(node);
      case Op::update:
        node.operands = {exprs_.value()};
        tokens_.expect("over");
        tokens_.expect("(");
        tokens_.list(")", [&] { node.dims.push_back(exprs_.dim()); });
        node.body = exprs_.body(node.dims, node.result().dtype(), true);
        return refresh_operands(node);
      case Op::attention:
        plain_arguments(node);
        if (node.dims.size() != 3 || node.operands.size() != direct_operands(node))
          tokens_.fail(tokens_.blamed(), "expected queries, keys, values, any sinks, and three numbers");
        tokens_.expect("scoring");
        node.body = exprs_.body(score_shape(node), DType::f32, false);
        return refresh_operands(node);
      case Op::concat:
        plain_arguments(node);
        tokens_.expect("axis");
        node.number = exprs_.element(DType::i64);
        return;
      case Op::library:
      case Op::call:
        node.text = node.op == Op::call ? function_name() : tokens_.string();
        tokens_.expect("(");
        return tokens_.list(")", [&] { argument(node); });
      case Op::loop: return loop(node);
      case Op::branch:
        node.dims = {exprs_.dim()};
        region(inner_region(node), "yield", exprs_.open_scope());
        tokens_.expect("else");
        return region(inner_region(node), "yield", exprs_.open_scope());
      default: return plain_arguments(node);
    }
  }

  Region& inner_region(Node& owner) {
    Region& region = *owner.regions.emplace_back(&new_region());
    region.owner = &owner;
    return region;
  }

  void loop(Node& node) {
    node.dims = {exprs_.dim()};
    while (tokens_.accept(",")) node.operands.push_back(exprs_.value());
    Region& body = inner_region(node);
    const size_t scope = exprs_.open_scope();
    node.native = tokens_.accept("native");
    tokens_.expect("do");
    tokens_.expect("(");
    module_.add_parameter(body, Type::scalar(exprs_.define_symbol({}, node.dims[0])));
    while (tokens_.accept(",")) {
      const Token& name = value_name();
      tokens_.expect(":");
      exprs_.define_value(name, module_.add_parameter(body, type()));
    }
    tokens_.expect(")");
    region(body, "yield", scope);
  }

  Module& module_;
  Tokens tokens_;
  ExprParser exprs_;
  std::unordered_set<std::string> function_names_;
  std::unordered_map<const Node*, Token> node_starts_;
  std::unordered_map<const Region*, Token> region_starts_;
  std::unordered_map<Value, std::string> value_names_;  // Only for notes.
  int depth_ = 0;
};

}  // namespace
}  // namespace text

void parse(std::string_view text, Module& module) { text::Parser(module).parse(text); }

}  // namespace pliant
