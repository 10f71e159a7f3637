#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/builder/builder.h"

// What the files in frontends/onnx/operators/ are written against. It keeps protobuf out of them.
namespace pliant::onnx_import {

// A graph attribute. It sees the values of the graphs around it.
class Subgraph {
 public:
  virtual ~Subgraph() = default;
  virtual size_t input_count() const = 0;
  virtual bool declares_vector(size_t input) const = 0;
  virtual std::optional<Type> declared_output(size_t output) const = 0;  // If that is a tensor's type.
  // Builds the graph where the builder now is, and gives its outputs.
  virtual Values build(const Values& arguments) const = 0;
};

// One node being translated. An attribute that the node has and its translation never asks for is refused.
class OnnxNode {
 public:
  explicit OnnxNode(Builder& builder) : b(builder) {}
  virtual ~OnnxNode() = default;

  Builder& b;
  std::string_view op_type;
  int64_t opset = 0;  // Of the operator's domain.
  Values inputs;      // Null where one is left out.

  Value input(size_t position) const;  // Throws if it is left out.
  Value optional_input(size_t position) const { return position < inputs.size() ? inputs[position] : Value(); }
  // Where the standard and practice differ, an operand means what its exporter meant. This tells that it has none: it
  // comes straight from the model's caller, who has not asked for ONNX Runtime's reading either.
  virtual bool has_standard_meaning(size_t position) const = 0;
  virtual size_t output_count() const = 0;
  virtual bool has_output(size_t position) const = 0;

  // T is int64_t, float, std::string, Tensor, Type, or a std::vector of one of the first three.
  template <typename T>
  std::optional<T> find(std::string_view name) {
    std::optional<T> value;
    read(name, value);
    return value;
  }
  template <typename T>
  T get(std::string_view name) {
    std::optional<T> value = find<T>(name);
    if (!value) throw Error(ErrorCode::model, "the attribute {} is required", name);
    return *std::move(value);
  }
  int64_t integer(std::string_view name, int64_t otherwise) { return find<int64_t>(name).value_or(otherwise); }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  float real(std::string_view name, float otherwise) { return find<float>(name).value_or(otherwise); }
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise = {}) {
    return find<std::vector<int64_t>>(name).value_or(std::move(otherwise));
  }
  // A string that must be one of `allowed`. The first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> allowed);
  std::optional<DType> dtype(std::string_view name);
  virtual const Subgraph& graph(std::string_view name) = 0;

  // For If. Where the arms differ in rank, it may build the rest of the graph in each of them.
  virtual Values branch(const Dim& condition, const Builder::Arm& if_true, const Builder::Arm& if_false) = 0;
  // For Builder::loop: kept for as long as the model is being read.
  virtual std::vector<Type>& settled_types() = 0;

 private:
  virtual void read(std::string_view name, std::optional<int64_t>& value) = 0;
  virtual void read(std::string_view name, std::optional<float>& value) = 0;
  virtual void read(std::string_view name, std::optional<std::string>& value) = 0;
  virtual void read(std::string_view name, std::optional<Tensor>& value) = 0;  // Dense or sparse.
  virtual void read(std::string_view name, std::optional<Type>& value) = 0;
  virtual void read(std::string_view name, std::optional<std::vector<int64_t>>& value) = 0;
  virtual void read(std::string_view name, std::optional<std::vector<float>>& value) = 0;
  virtual void read(std::string_view name, std::optional<std::vector<std::string>>& value) = 0;
};

// The values of a node's outputs, in order. Those that the node leaves out may be null or missing; extra ones are
// dropped.
struct Outputs : Values {
  Outputs(Value only) : Values{only} {}
  Outputs(Values all) : Values(std::move(all)) {}
  Outputs(std::initializer_list<Value> all) : Values(all) {}
};

enum Traits : uint8_t {
  kPlain = 0,
  // f16 and bf16 inputs arrive as f32, and if input 0 was one of them, f32 outputs are stored as its type.
  kInFloat32 = 1,
  // Tensors of unknown rank arrive as they are. Otherwise the node is built once for each rank that they may have.
  kAnyRank = 2,
  // Each output element depends only on the same element of the inputs, broadcast together, whatever their shapes.
  kBroadcasts = 4,
  kArithmetic = kInFloat32 | kBroadcasts,
};

struct Operator {
  std::string_view name;  // Outside the default domain, as in "com.microsoft/Gelu".
  Outputs (*translate)(OnnxNode& node);
  Traits traits = kPlain;
  size_t most_inputs = SIZE_MAX;  // For an operator of which onnx has no schema.
};

// Each file defines one of these, at namespace scope, to make its operators known. An operator that no file lists is
// built from the function body that the standard gives for it, if there is one.
struct OperatorFamily {
  OperatorFamily(std::initializer_list<Operator> operators);
};

const Operator* find_operator(std::string_view name);
std::vector<std::string_view> operator_names();  // Sorted.

}  // namespace pliant::onnx_import
