#pragma once

#include "frontends/torch/aten/schema.h"

// The one table of operators, which both formats call into. Names have no namespace and no overload: "add".
namespace pliant::torch_import {

bool has_operator(std::string_view name);
Object call_operator(Context& context, std::string_view name, const Arguments& arguments);

// The same, for a call in the model itself, which errors and `pliant explain` then name.
Object call_operator_at(Context& context, const std::string& name, const Arguments& arguments,
                        std::string_view user_line);

// Collects the operators that a model needs and the table lacks.
class MissingOperators {
 public:
  void add(const std::string& name, const std::string& user_line) { lines_.try_emplace(name, user_line); }
  void refuse_if_any(Context& context) const;

 private:
  std::map<std::string, std::string> lines_;
};

// "add at model.py:12".
std::string describe_place(std::string_view what, std::string_view user_line);

}  // namespace pliant::torch_import
