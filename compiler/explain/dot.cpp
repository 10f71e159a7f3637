#include "compiler/explain/dot.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "compiler/explain/symbols.h"
#include "compiler/explain/wording.h"
#include "compiler/lowering/group.h"

namespace pliant {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kLongestLine = 70;  // In bytes.
constexpr size_t kShownSources = 4;

// Graphviz gives a meaning to backslashes and to entities such as &lt;, and refuses what is not UTF-8.
std::string escaped(std::string_view text) {
  size_t end = std::min(text.size(), kLongestLine);
  while (end > 0 && end < text.size() && (static_cast<uint8_t>(text[end]) & 0xC0U) == 0x80U) --end;
  const std::string printable = fmt::format("{:?}", text.substr(0, end));
  std::string result;
  for (const char c : std::string_view(printable).substr(1, printable.size() - 2)) {
    // fmt has put a backslash before each quote and backslash. Its other escapes are to be seen as they are.
    const bool ends_escape = (result.size() - 1 - result.find_last_not_of('\\')) % 2 == 1;
    if (ends_escape && c != '"' && c != '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);
  }
  return end < text.size() ? result + "..." : result;
}

std::string label(Lines lines) {
  std::ranges::transform(lines, lines.begin(), escaped);
  return fmt::format("label=\"{}\"", fmt::join(lines, "\\n"));
}

class Drawing {
 public:
  explicit Drawing(Module& module) : module_(module), symbols_(module) {}

  std::string run() {
    out_ =
        "digraph model {\n"
        "graph [fontname=Helvetica, fontsize=11, labeljust=l]\n"
        "node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", fillcolor=white]\n"
        "edge [color=gray35, arrowsize=0.7]\n";
    for (const IrFunction& function : module_.functions) {
      used_.insert(function.body->yields.begin(), function.body->yields.end());
      for_each_node(*function.body, [&](const Node& node) {
        used_.insert(node.operands.begin(), node.operands.end());
        for (const Region* inner : node.regions) used_.insert(inner->yields.begin(), inner->yields.end());
      });
      const bool is_alone = module_.functions.size() == 1;
      if (!is_alone) open_box({"function " + function.name}, "white");
      draw_function(function);
      if (!is_alone) out_ += "}\n";
    }
    return out_ + edges_ + "}\n";
  }

 private:
  void open_box(Lines title, std::string_view colour) {
    out_ += fmt::format("subgraph cluster{} {{\ngraph [{}, style=filled, fillcolor=\"{}\", color=gray40]\n", next_id_++,
                        label(std::move(title)), colour);
  }

  size_t add_node(Lines lines, std::string_view style = "") {
    out_ += fmt::format("n{} [{}{}]\n", next_id_, label(std::move(lines)), style);
    return next_id_++;
  }

  size_t add_port(const std::string& title, Value value) {
    return add_node({title, symbols_.text(value.type())}, ", fillcolor=\"#e4e4e4\"");
  }

  // Constants are not drawn: their users list them.
  void connect(Value from, size_t to, std::string_view style = "") {
    if (const auto found = drawn_.find(from); found != drawn_.end())
      edges_ += fmt::format("n{} -> n{}{}\n", found->second, to, style);
  }

  void draw_function(const IrFunction& function) {
    for (size_t i = 0; const Value input : function.body->parameters)
      drawn_[input] = add_port("input " + function.input_names[i++], input);
    draw_region(*function.body);
    for (size_t i = 0; const Value output : function.body->yields)
      connect(output, add_port("output " + function.output_names[i++], output));
  }

  void draw_region(const Region& region) {
    for (size_t first = 0; first < region.nodes.size();) {
      const std::span<Node* const> kernel = kernel_at(region.nodes, first);
      first += kernel.size();
      const Node& node = *kernel[0];
      if (node.op == Op::loop) {
        draw_loop(node);
      } else if (node.op == Op::branch) {
        draw_branch(node);
      } else if (node.op == Op::map || node.op == Op::update) {
        open_box({"fused kernel"}, "#fdf0d0");
        for (const Node* member : kernel) draw_node(*member);
        out_ += "}\n";
      } else if (node.op != Op::constant && (node.op != Op::view || used_.contains(node.result()))) {
        draw_node(node);
      }
    }
  }

  Lines sources_of(const Node& node) const {
    Lines lines;
    std::unordered_set<SourceId> seen{0};
    std::vector<SourceId> sources = node.absorbed;
    sources.insert(sources.begin(), node.source);
    for (const SourceId source : sources)
      if (seen.insert(source).second && lines.size() < kShownSources) lines.push_back(module_.sources[source]);
    if (seen.size() - 1 > kShownSources) lines.push_back(fmt::format("and {} more", seen.size() - 1 - kShownSources));
    return lines;
  }

  void draw_node(const Node& node) {
    Lines lines{std::string(format_as(node.op))};
    if (node.op == Op::check) lines[0] += " " + condition_text(node.dims[0], symbols_);
    if (node.op == Op::call || node.op == Op::library) lines[0] += " " + node.text;
    for (const Value result : node.results)
      lines[0] += " " + (result.type().kind == Type::Kind::scalar ? symbols_.text(symbol_of(result))
                                                                  : symbols_.text(result.type()));
    std::ranges::move(sources_of(node), std::back_inserter(lines));
    for (const Value operand : node.operands)
      if (is_op(operand, Op::constant) && operand.node()->tensor.size() > 1)
        lines.push_back(fmt::format("constant {}", operand.type()));

    const bool is_matmul = node.op == Op::matmul || node.op == Op::convolve || node.op == Op::attention;
    const bool is_free = node.op == Op::view || node.op == Op::reshape || node.op == Op::concat;
    const size_t id = add_node(std::move(lines), is_matmul ? ", fillcolor=\"#d3ecd3\""
                                                 : is_free ? ", style=\"rounded,dashed\""
                                                           : "");
    std::unordered_set<Value> connected;
    for (const Value operand : node.operands)
      if (connected.insert(operand).second) connect(operand, id);
    for (const Value result : node.results) drawn_[result] = id;
  }

  void draw_loop(const Node& loop) {
    const Region& body = *loop.regions[0];
    const std::string counter = symbols_.text(symbol_of(body.parameters[0]));
    Lines title = sources_of(loop);
    title.insert(title.begin(), fmt::format("loop while {} < {}{}", counter, symbols_.text(loop.dims[0]),
                                            has_early_exit(loop) ? ", or until it stops" : ""));
    open_box(std::move(title), "#dfeaf8");
    for (size_t i = 0; i < carried_count(loop); ++i) {
      const Value carried = carried_parameter(loop, i);
      connect(loop.operands[i], drawn_[carried] = add_port("carried", carried));
    }
    draw_region(body);
    for (size_t i = 0; i < body.yields.size(); ++i) {
      const bool is_carried = i < carried_count(loop);
      connect(body.yields[i], drawn_[loop.results[i]] = add_port(is_carried ? "next" : "scan", loop.results[i]));
      if (is_carried) connect(loop.results[i], drawn_[carried_parameter(loop, i)], " [style=dashed, constraint=false]");
    }
    out_ += "}\n";
  }

  void draw_branch(const Node& branch) {
    for (const Region* arm : branch.regions) {
      Lines title = sources_of(branch);
      title.insert(title.begin(), arm == branch.regions[0] ? "if " + condition_text(branch.dims[0], symbols_) : "else");
      open_box(std::move(title), "#f1e3f3");
      draw_region(*arm);
      out_ += "}\n";
    }
    for (size_t i = 0; const Value result : branch.results) {
      drawn_[result] = add_port("result of if", result);
      for (const Region* arm : branch.regions) connect(arm->yields[i], drawn_[result]);
      ++i;
    }
  }

  const Module& module_;
  Symbols symbols_;
  std::unordered_map<Value, size_t> drawn_;
  std::unordered_set<Value> used_;  // Placing a tensor may leave a view behind that nothing reads.
  std::string out_, edges_;         // An edge inside a box would pull its nodes in.
  size_t next_id_ = 0;
};

}  // namespace

std::string to_dot(Module& module) { return Drawing(module).run(); }

}  // namespace pliant
