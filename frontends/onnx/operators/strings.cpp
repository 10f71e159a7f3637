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

// skl2onnx exports scikit-learn's vectorizers of text with this.
Outputs tokenizer(OnnxNode& node) {
  Builder& b = node.b;
  const auto separators = node.find<std::vector<std::string>>("separators");
  const std::string expression = node.find<std::string>("tokenexp").value_or("");
  const auto shortest = node.get<int64_t>("mincharnum");
  if (shortest < 1 || (separators ? separators->empty() : expression.empty()))
    throw Error(ErrorCode::model, "expected a positive mincharnum, and separators or a tokenexp");
  const bool takes_characters = separators ? *separators == std::vector<std::string>{""} : expression == ".";
  const std::vector<std::string> patterns =
      takes_characters ? std::vector<std::string>{"(?s)."} : separators.value_or(std::vector{expression});
  const Values found = tokenize_strings(b, node.input(0), patterns, separators && !takes_characters, shortest);
  const Value tokens = found[0], counts = found[1];

  const Value others =
      b.constant(Tensor::of<std::string>(DType::string, {3}, {node.get<std::string>("pad_value"), "\2", "\3"}));
  const Expr padding = others[{0}], start_mark = others[{1}], end_mark = others[{2}];
  const int64_t marks = node.flag("mark");
  const Dim most = tokens.dim(-1);
  return b.map(joined(counts.shape(), {most + 2 * marks * min(most, 1)}), [&](const Dims& i) {
    const Dims text = removed(i, counts.rank());
    const Expr place = i.back() - marks, is_token = (place >= 0) & (place < counts[text]);
    const Expr other =
        marks ? select(place < 0, start_mark, select(equal(place, counts[text]), end_mark, padding)) : padding;
    return select(is_token, load_if(is_token, tokens, as_exprs(joined(text, {i.back() - marks}))), other);
  });
}

const OperatorFamily kFamily{
    {"com.microsoft/Tokenizer", tokenizer, kPlain, 1},
    {"StringConcat", [](OnnxNode& n) -> Outputs { return join_strings(n.b, n.input(0), n.input(1)); }},
    {"StringSplit", split_node},
    {"StringNormalizer", normalizer},
    {"RegexFullMatch",
     [](OnnxNode& n) -> Outputs { return match_strings(n.b, n.input(0), n.get<std::string>("pattern")); }},
};

}  // namespace
}  // namespace pliant::onnx_import::strings_family
