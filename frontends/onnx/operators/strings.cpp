#include "compiler/operators/strings.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::strings_family {
namespace {

Outputs split_node(OnnxNode& node) {
  return split_strings(node.b, node.input(0), node.find<std::string>("delimiter").value_or(""),
                       node.integer("maxsplit", -1));
}

Outputs normalizer(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0);
  const std::string action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const std::string locale = node.find<std::string>("locale").value_or("");
  for (const char* language : {"az", "lt", "tr"})
    if (locale.starts_with(language))
      throw Error(ErrorCode::unsupported, "the locale {:?} has rules of its own for case", locale);
  if (x.rank() != 1) require_shape(b, x, {1, x.dim(-1)}, "the input");

  const auto stop_words = node.find<std::vector<std::string>>("stopwords").value_or(std::vector<std::string>());
  Value words = without_words(b, b.reshape(x, {x.dim(-1)}), stop_words, node.flag("is_case_sensitive"));
  if (action != "NONE") words = change_case(b, words, action == "UPPER");
  // Where no word is left, the result is one empty string.
  const Dim count = words.dim(0);
  return b.map(replaced(x.shape(), x.rank() - 1, max(count, 1)),
               [&](const Dims& i) { return load_if(Expr(i.back()) < count, words, {i.back()}); });
}

const OperatorFamily kFamily{
    {"StringConcat", [](OnnxNode& n) -> Outputs { return join_strings(n.b, n.input(0), n.input(1)); }},
    {"StringSplit", split_node},
    {"StringNormalizer", normalizer},
    {"RegexFullMatch",
     [](OnnxNode& n) -> Outputs { return match_strings(n.b, n.input(0), n.get<std::string>("pattern")); }},
};

}  // namespace
}  // namespace pliant::onnx_import::strings_family
