#pragma once

#include "compiler/operators/basic.h"
#include "frontends/torch/aten/schema.h"
#include "frontends/torch/objects/lists.h"

// What the files in frontends/torch/aten/operators/ are written against.
namespace pliant::torch_import {

enum class Precision : uint8_t {
  as_given,
  // Call::tensor gives f16 and bf16 as f32, and f32 results are turned back.
  at_least_f32,
};

// One operator being translated. Its arguments are read by their names in the schema; one that the schema lacks is
// None, so that overloads can share a translation.
class Call {
 public:
  Call(Context& within, std::string_view called, const Schema& schema, Objects values, Precision precision);

  Context& context;
  Builder& b;
  std::string_view name;  // For result_layouts.cpp. What else varies with the name is in the operator's row.

  const Object& operator[](std::string_view parameter) const;
  const Schema& schema() const { return schema_; }
  const Objects& values() const { return values_; }
  bool has(std::string_view parameter) const { return !(*this)[parameter].is<None>(); }

  const TensorRef& ref(std::string_view parameter = "self") const {
    return (*this)[parameter].as<TensorRef>("a tensor");
  }
  Dims shape(std::string_view parameter = "self") const { return context.shape(ref(parameter)); }
  Value tensor(std::string_view parameter = "self");       // Null for None.
  Value operand(std::string_view parameter, DType dtype);  // A tensor or a number.
  Values tensors(std::string_view parameter);              // Likewise each item. One tensor counts as a list of one.
  Objects items(std::string_view parameter) const;         // None has none.

  Dim integer(std::string_view parameter) const { return (*this)[parameter].integer(); }
  Dims integers(std::string_view parameter) const;
  Dims integers(std::string_view parameter, int64_t count) const;  // A single one is repeated.
  Expr scalar(std::string_view parameter, DType dtype);            // Of a number or a tensor with one element.
  bool flag(std::string_view parameter) const;
  const std::string& text(std::string_view parameter) const { return (*this)[parameter].as<Text>("a str").text; }
  // The position of the text among `allowed`.
  size_t choice(std::string_view parameter, std::initializer_list<std::string_view> allowed) const;
  DType dtype(DType otherwise) const;
  std::optional<double> number_if_known(std::string_view parameter) const;

  // These must be known before the model runs.
  int64_t known(std::string_view parameter) const { return known(integer(parameter), parameter); }
  static int64_t known(const Dim& value, std::string_view parameter);
  double number(std::string_view parameter) const;
  int64_t axis(int64_t rank, std::string_view parameter = "dim") const;  // A tensor of rank 0 has an axis 0 too.
  std::vector<int64_t> axes(int64_t rank, std::string_view parameter = "dim") const;

  Object apply(std::string_view other_operator, Objects arguments) const;

  // A new tensor, laid out as PyTorch would have the result. result_layouts.cpp knows how, unless `layout` is given.
  TensorRef result(Value elements, const std::optional<Layout>& layout = std::nullopt) const;

 private:
  Value read(const Object& tensor);

  const Schema& schema_;
  Objects values_;
  Precision precision_;
  std::optional<DType> narrow_type_;
};

inline Value flat(Builder& b, Value x) { return b.reshape(x, {product(x.shape())}); }
[[noreturn]] void refuse_training();
bool is_among(std::string_view name, std::string_view names);  // Which spaces separate.

// An object, a new tensor, or a tuple of new tensors with None for null ones.
struct Result {
  template <std::convertible_to<Object> T>
  Result(T given) : object(std::move(given)) {}
  Result(Value only) : tensors{only} {}
  Result(Values all) : tensors(std::move(all)) {}

  Object object;
  Values tensors;
};

using Translation = Result (*)(Call& call);

// The translation that calls kFunction(call, kArguments...), as in `with<pad, Border::edge>`.
template <auto kFunction, auto... kArguments>
Result with(Call& call) {
  return kFunction(call, kArguments...);
}

// A row of the table.
struct Operator {
  struct Variant {
    std::string_view names;  // "abs|absolute"
    Translation translate;
  };

  // {"abs|absolute(Tensor self)", translation}
  Operator(std::string_view schema, Translation translate, Precision working = Precision::as_given);
  // {"(Tensor self)", {{"floor", one}, {"trunc|fix", another}}}
  Operator(std::string_view shared_parameters, std::initializer_list<Variant> all,
           Precision working = Precision::as_given);

  std::string_view parameters;
  std::vector<Variant> variants;
  Precision precision;
};
inline constexpr Precision kInFloat32 = Precision::at_least_f32;

// Each file defines one of these, at namespace scope, to make its operators known. The first overload that fits is
// taken, so those of different files must not overlap. "add_" follows from "add" unless it is listed.
struct OperatorFamily {
  OperatorFamily(std::initializer_list<Operator> operators);
};

}  // namespace pliant::torch_import
