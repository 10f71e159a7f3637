#pragma once

#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

struct Arguments {
  Objects positional;
  std::vector<std::pair<std::string, Object>> keywords;
};

// The parameters of an overload, written much as PyTorch does: "(Tensor self, int[]? dim=None, *, bool keepdim=False)".
// Beside Tensor, Scalar, int, float, bool, str, list, dict and Any, a type may be Operand: a tensor or a number. An
// int[] may be one int. A last parameter "..." gathers the other arguments in a tuple of that name. In
// "Tensor other|mat2", the caller may use either name, and the translation uses the first.
class Schema {
 public:
  explicit Schema(std::string_view text);
  static std::vector<std::string_view> names_in(std::string_view text);  // Of "abs|absolute".

  // A value for each parameter, if the arguments fit. Only an Any is left a Maybe.
  std::optional<Objects> bind(Context& context, const Arguments& arguments) const;
  std::optional<size_t> position_of(std::string_view parameter) const;
  std::string_view name_at(size_t position) const { return parameters_[position].name; }
  std::string_view type_at(size_t position) const { return parameters_[position].type; }
  bool takes_tensors(size_t position) const {
    return type_at(position).starts_with("Tensor") || type_at(position) == "Operand";
  }

 private:
  struct Parameter {
    std::string_view type;
    std::string_view name;
    bool is_optional = false;
    std::optional<Object> default_value;
    std::vector<std::string_view> keywords;
  };

  std::optional<size_t> position_of_keyword(std::string_view keyword) const;

  std::vector<Parameter> parameters_;
  size_t most_positional_ = 0;
};

}  // namespace pliant::torch_import
