#include "compiler/operators/einsum.h"

#include <algorithm>
#include <map>

#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"

namespace pliant {
namespace {

// One character for each axis. Those under an ellipsis are numbered from its end, below the letters.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <typename Predicate>
Labels those(const Labels& labels, Predicate is_wanted) {
  Labels result;
  for (const char label : labels)
    if (is_wanted(label) && !has(result, label)) result += label;
  return result;
}

Labels ellipsis_labels(int64_t count) {
  Labels labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

// `rank_of_ellipsis` is given the number of letters.
Labels read_term(std::string term, const std::function<int64_t(int64_t)>& rank_of_ellipsis) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](unsigned char c) { return c < 128 && std::isalpha(c); }))
    throw Error(ErrorCode::model, "expected letters and at most one ellipsis in a term, found {:?}", term);
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(rank_of_ellipsis(std::ssize(term))));
}

struct Labelled {
  Value value;
  Labels labels;
};

class Contraction {
 public:
  Contraction(Builder& builder, const std::vector<Labelled>& operands) : b_(builder) {
    for (const auto& [value, labels] : operands) {
      for (int64_t axis = 0; axis < value.rank(); ++axis) {
        Dim& size = sizes_.try_emplace(labels[axis], 1).first->second;
        size = broadcast_shapes(b_, {size}, {value.dim(axis)})[0];
      }
    }
  }

  // With the axes `kept`, in that order, and summed over the others.
  Value arranged(const Labelled& x, const Labels& kept) {
    const Labels summed = those(x.labels, [&](char label) { return !has(kept, label); });
    return b_.map(shape_of(kept), [&](const Dims& outer) {
      const auto element = [&](const Dims& inner) {
        const Dims all = joined(outer, inner);
        Dims index;
        for (const char label : x.labels) index.push_back(all[(kept + summed).find(label)]);
        return broadcast_element(x.value, shape_of(x.labels), index);
      };
      return summed.empty() ? element({}) : b_.sum(shape_of(summed), element);
    });
  }

  Labelled multiply(const Labelled& left, const Labelled& right, const Labels& needed) {
    const Labels batch = those(left.labels, [&](char c) { return has(right.labels, c) && has(needed, c); });
    const Labels depth = those(left.labels, [&](char c) { return has(right.labels, c) && !has(needed, c); });
    const Labels rows = those(left.labels, [&](char c) { return !has(right.labels, c) && has(needed, c); });
    const Labels columns = those(right.labels, [&](char c) { return !has(left.labels, c) && has(needed, c); });
    const Labels labels = batch + rows + columns;
    if (depth.empty()) {
      const auto along = [&](const Labelled& x, const Labels& own) {
        Value factor = arranged(x, batch + own);
        for (size_t axis = 0; axis < labels.size(); ++axis)
          if (!has(batch + own, labels[axis])) factor = unsqueeze(b_, factor, static_cast<int64_t>(axis));
        return factor;
      };
      return {elementwise(b_, {along(left, rows), along(right, columns)}, [](const Exprs& e) { return e[0] * e[1]; }),
              labels};
    }
    const auto matrices = [&](const Labelled& x, const Labels& down, const Labels& across) {
      return b_.reshape(arranged(x, batch + down + across),
                        joined(shape_of(batch), {product(shape_of(down)), product(shape_of(across))}));
    };
    const Value first = matrices(left, rows, depth), second = matrices(right, depth, columns);
    return {b_.reshape(matmul(b_, first, second), shape_of(labels)), labels};
  }

 private:
  Dims shape_of(const Labels& labels) const {
    Dims shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Builder& b_;
  std::map<char, Dim> sizes_;
};

}  // namespace

Value einsum(Builder& b, std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string inputs = text.substr(0, arrow) + ',';
  if (std::ranges::count(inputs, ',') != std::ssize(operands))
    throw Error(ErrorCode::model, "expected a term for each of {} inputs, found {:?}", operands.size(), equation);

  std::vector<Labelled> terms;
  Labels all;
  int64_t widest_ellipsis = 0;
  for (const Value operand : operands) {
    const std::string term = inputs.substr(0, inputs.find(','));
    inputs.erase(0, term.size() + 1);
    all += terms
               .emplace_back(operand, read_term(term,
                                                [&](int64_t letters) {
                                                  widest_ellipsis = std::max(widest_ellipsis, operand.rank() - letters);
                                                  return operand.rank() - letters;
                                                }))
               .labels;
    expect_rank(operand, std::ssize(terms.back().labels), fmt::format("the input for {:?}", term));
  }

  Labels output = those(all, [&](char c) { return std::isalpha(c) && std::ranges::count(all, c) == 1; });
  std::ranges::sort(output);
  output = read_term(arrow == std::string::npos ? "..." + output : text.substr(arrow + 2),
                     [&](int64_t) { return widest_ellipsis; });
  if (those(output, [&](char c) { return has(all, c); }) != output)
    throw Error(ErrorCode::model, "expected an output of distinct letters that the inputs have, found {:?}", equation);

  Contraction contraction(b, terms);
  Labelled result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contraction.multiply(result, terms[i], needed);
  }
  return contraction.arranged(result, output);
}

}  // namespace pliant
