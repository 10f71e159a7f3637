// Functions, regions and nodes as text.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "compiler/ir/text.h"
#include "compiler/ir/text/print_body.h"
#include "compiler/ir/text/spelling.h"

namespace pliant {
namespace text {
namespace {

using Texts = std::vector<std::string>;

std::string joined(const Texts& texts) { return fmt::to_string(fmt::join(texts, ", ")); }
std::string after_space(const std::string& text) { return text.empty() ? text : " " + text; }
std::string function_name(const std::string& name) { return "@" + (is_identifier(name) ? name : quote(name)); }

std::string range_suffix(Range range, Range usual) {
  if (range.low == usual.low && range.high == usual.high) return "";
  return fmt::format(" in [{}, {}]", range.low, range.high);
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Module& module, const PrintOptions& options, std::string& out)
      : module_(module), options_(options), out_(out) {}

  void print_import(const IrFunction& import) {
    const Texts inputs = ports(import.body->parameters, import.input_names);
    const auto attributes = inputs.end() - static_cast<ptrdiff_t>(import.attribute_count);
    line(fmt::format("import {}({}){} -> ({}){}", function_name(import.name), joined({inputs.begin(), attributes}),
                     import.attribute_count > 0 ? " with(" + joined({attributes, inputs.end()}) + ")" : "",
                     joined(ports(import.body->yields, import.output_names)), link_suffix(import)));
  }

  void print(const IrFunction& function) {
    Texts inputs = ports(function.body->parameters, function.input_names), outputs;
    for (const auto& [position, tensor] : function.defaults) {
      const DType dtype = function.body->parameters[position].dtype();
      inputs[position] += fmt::format(" = {}{} {}", dtype, tensor.shape(), elements(dtype, tensor));
    }
    for (const std::string& name : function.output_names) outputs.push_back(quote(name));
    line(fmt::format("{}func {}({}){}{} {{", function.link_name.empty() ? "" : "export ", function_name(function.name),
                     joined(inputs), outputs.empty() ? "" : " -> (" + joined(outputs) + ")", link_suffix(function)));
    region(*function.body, names_.open_scope());
    line("}");
  }

 private:
  static std::string link_suffix(const IrFunction& function) {
    return function.link_name.empty() || function.link_name == function.name ? "" : " as " + quote(function.link_name);
  }

  Texts ports(const Values& values, const Texts& port_names) {
    Texts texts;
    for (const Value value : values) {
      const bool is_named = texts.size() < port_names.size();
      const std::string name = is_named ? port_names[texts.size()] : "";
      names_.prefer(value, name);
      std::string text = names_.of(value);
      if (is_named && text != "%" + name) text += " " + quote(name);
      texts.push_back(text + ": " + type(value));
    }
    return texts;
  }

  void line(const std::string& text) {
    Texts lines = names_.take_lets();
    lines.push_back(text);
    for (const std::string& each : lines) out_.append(2 * depth_, ' ').append(each) += '\n';
  }

  template <typename... Lists>
  std::string list(const Lists&... lists) {
    Texts texts;
    const auto add = [&](const auto& items) {
      for (const auto& item : items) texts.push_back(names_.of(item));
    };
    (add(lists), ...);
    return joined(texts);
  }

  std::string type(Value value) {
    const Type& type = value.type();
    Texts sizes;
    for (const Dim& size : type.shape) {
      const Atom* symbol = size.as_atom();
      const bool defines = module_.definer(symbol) == value && &*std::ranges::find(type.shape, size) == &size;
      sizes.push_back(size == kVaries ? "?" : names_.of(size));
      if (defines) sizes.back() += range_suffix(symbol->range, kSizeRange);
    }
    if (!type.is_ranked()) {
      std::vector<size_t> ranks;
      for (size_t rank = 0; rank <= kMaxRank; ++rank)
        if ((type.ranks >> rank & 1U) != 0) ranks.push_back(rank);
      sizes = {type.ranks == kAnyRank ? "..." : fmt::format("...{{{}}}", fmt::join(ranks, ", "))};
    }
    std::string text = fmt::format("{}[{}]", type.dtype, joined(sizes));
    if (type.kind == Type::Kind::sequence) text = "sequence<" + text + ">";
    if (type.kind == Type::Kind::map) text = fmt::format("map<{}, {}>", type.key_dtype, text);
    return type.is_optional ? "optional<" + text + ">" : text;
  }

  std::string definitions(const Values& values) {
    Texts texts;
    for (const Value value : values) {
      const bool is_scalar = value.type().kind == Type::Kind::scalar;
      std::string text = is_scalar ? names_.of(symbol_of(value)) : names_.of(value);
      if (!is_scalar) text += ": " + type(value);
      if (is_scalar && value.node()) text += range_suffix(symbol_of(value).range(), usual_range(*value.node()));
      texts.push_back(std::move(text));
    }
    return joined(texts);
  }

  std::string elements(DType dtype, const Tensor& tensor) const {
    if (tensor.size() > options_.max_elements) return "[...]";
    const int64_t width = size_of(dtype);
    std::string text = "[";
    for (int64_t i = 0; i < tensor.size(); ++i) {
      int64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(tensor.data()) + i * width, width);
      text.append(i > 0 ? ", " : "").append(element_text(module_, dtype, bits));
    }
    return text + "]";
  }

  std::string arguments(const Node& node) {
    switch (node.op) {
      case Op::constant: return elements(node.result().dtype(), node.tensor);
      case Op::check: {
        const std::string condition = names_.of(node.dims.at(0)), values = list(std::span(node.dims).subspan(1));
        return fmt::format("{}, {}{}{}", condition, quote(node.text), values.empty() ? "" : ", " + values,
                           node.guards_overflow ? " overflow" : "");
      }
      case Op::map:
      case Op::view: return print_body(module_, node, names_, options_);
      case Op::update: {
        const std::string domain = list(node.dims);
        return fmt::format("{} over({}) {}", names_.of(node.operands.at(0)), domain,
                           print_body(module_, node, names_, options_));
      }
      case Op::attention: {
        const std::string own = list(std::span(node.operands).first(direct_operands(node)), node.dims);
        return fmt::format("{} scoring {}", own, print_body(module_, node, names_, options_));
      }
      case Op::concat: return fmt::format("{} axis {}", list(node.operands), node.number);
      case Op::library: return fmt::format("{}({})", quote(node.text), list(node.operands, node.dims));
      case Op::call: return fmt::format("{}({})", function_name(node.text), list(node.operands));
      case Op::loop: return list(node.dims, node.operands);
      default: return list(node.operands, node.dims);
    }
  }

  std::string sources(const Node& node) const {
    if (!options_.sources || (node.source == 0 && node.absorbed.empty())) return "";
    Texts texts{quote(module_.sources.at(node.source))};
    for (const SourceId source : node.absorbed) texts.push_back(quote(module_.sources.at(source)));
    return "  from " + joined(texts);
  }

  void print(const Node& node) {
    std::string text = node.results.empty() ? "" : definitions(node.results) + " = ";
    text += fmt::format("{}{}{}", node.fused ? "fused " : "", node.op, after_space(arguments(node)));
    if (node.native) text += " native";
    for (const Region* inner : node.regions) {
      const size_t scope = names_.open_scope();
      if (node.op == Op::loop) text += " do(" + definitions(inner->parameters) + ")";
      line(text + (inner == node.regions[0] ? " {" : " else {"));
      region(*inner, scope);
      text = "}";
    }
    line(text + sources(node));
  }

  void region(const Region& region, size_t scope) {
    ++depth_;
    for (const Node* node : region.nodes) print(*node);
    std::string end = (region.owner ? "yield" : "return") + after_space(list(region.yields));
    if (region.proceed != 1) end += " while " + names_.of(region.proceed);
    line(end);
    --depth_;
    names_.close_scope(scope);
  }

  const Module& module_;
  const PrintOptions& options_;
  std::string& out_;
  Names names_;
  size_t depth_ = 0;
};

// A table to look strings up in holds their handles, which mean the same only if the strings keep their order.
std::string strings_line(const Module& module, const PrintOptions& options) {
  bool shows_table = false;
  for (const IrFunction& function : module.functions) {
    for_each_node(*function.body, [&](const Node& node) {
      shows_table |= node.op == Op::library && node.text == "find_rows" &&
                     less(options.max_elements, product(node.operands[0].shape())) != 1;
    });
  }
  Texts texts;
  for (int64_t handle = 1; shows_table && handle < module.strings.size(); ++handle)
    texts.push_back(quote(module.strings.text(handle)));
  return texts.empty() ? "" : fmt::format("strings {}\n", joined(texts));
}

}  // namespace
}  // namespace text

std::string print(const Module& module, const PrintOptions& options) {
  std::string out;
  for (const auto& [key, value] : module.metadata)
    out += fmt::format("metadata {} = {}\n", text::quote(key), text::quote(value));
  out += text::strings_line(module, options);
  for (const IrFunction& import : module.imports) text::FunctionPrinter(module, options, out).print_import(import);
  for (const IrFunction& function : module.functions) {
    if (!out.empty()) out += '\n';
    text::FunctionPrinter(module, options, out).print(function);
  }
  return out;
}

}  // namespace pliant
