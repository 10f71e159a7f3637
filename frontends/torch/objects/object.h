#pragma once

#include <functional>
#include <map>
#include <memory>
#include <variant>

#include "compiler/ir/expr.h"
#include "frontends/torch/objects/layout.h"
#include "vm/core/error.h"

// What a Python value is while a model is being compiled: its structure is known, and its numbers may be symbolic.
// Objects never change. What can, such as a variable, a list or a tensor's elements, is a cell of the Heap.
namespace pliant::torch_import {

struct Form;
struct Object;
using Objects = std::vector<Object>;
using Address = size_t;

struct Unset {};      // A variable that has not been assigned.
struct Undefined {};  // TorchScript's `uninitialized`: it stands for anything, on a path where nothing reads it.
// Compiling goes on past something that cannot be represented, and fails only if it is used.
struct Unusable {
  std::string reason;
};

struct Integer {
  Dim value;
};
struct Boolean {
  Dim value;
};
struct Real {
  Expr value;  // An f64.

  static Real of(double number) { return {constant(DType::f64, number)}; }
  std::optional<double> known() const;
};
// Only a message can have `values`, which stand for its "{}" and are known at run time.
struct Text {
  std::string text;
  Dims values;
};
// A module, a class, a function or an operator.
struct Name {
  std::string path;
};

struct ViewStep {
  Dims shape;
  // Where an element is in the tensor that is viewed. Null for a reshape.
  std::function<Dims(const Dims&)> source;
  Layout layout;  // Filled in by Context::view.
};

struct TensorRef {
  Address storage = 0;
  DType dtype = DType::f32;
  std::shared_ptr<const std::vector<ViewStep>> steps;  // From the storage to this view of it. May be null.
  bool is_number = false;                              // Tracing made it from a Python number, and it promotes as one.
  // Then the storage and the steps have a last axis of size 2 that the model does not see, and `dtype` is that of a
  // part.
  bool is_complex = false;

  TensorRef as_real() const { return {storage, dtype, steps}; }
  TensorRef as_complex() const { return {storage, dtype, steps, false, true}; }
};
// What the cell of a tensor holds.
struct Storage {
  Value elements;
};

struct Tuple {
  Tuple();
  explicit Tuple(Objects content, std::string class_name = {});  // Throws past a limit on size and nesting.

  std::shared_ptr<const Objects> items;
  std::string type;  // Of a named tuple.
  int64_t depth = 1;
  int64_t weight = 1;
};
// Its cell holds a Tuple, Columns or Generated.
struct ListRef {
  Address contents = 0;
};
// Its cell holds a Tuple of keys and values in turn, whose type is kType.
struct DictRef {
  static constexpr const char* kType = "dict";

  Address contents = 0;
};
// Items whose number is known only at run time: see columns.h.
struct Columns {
  std::shared_ptr<const Form> item;
  Values columns;
};
// Items that are made when they are asked for, as those of `unbind` are.
struct Generated {
  Dim size;
  std::shared_ptr<const Object> sample;  // Shows what kind they are.
  std::shared_ptr<const std::function<Object(const Dim&)>> item;
};

struct Instance {
  std::string type;
  std::shared_ptr<std::map<std::string, Address, std::less<>>> attributes;
};
// `value`, or None, as decided at run time.
struct Maybe {
  Dim present;
  std::shared_ptr<const Object> value;
};

struct Object : std::variant<None, Unset, Undefined, Unusable, Integer, Boolean, Real, Text, Name, TensorRef, Storage,
                             Tuple, ListRef, DictRef, Columns, Generated, Instance, Maybe> {
  using variant::variant;

  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }
  template <typename... T>
  bool is() const {
    return (get_if<T>() || ...);
  }
  bool is_number() const { return is<Integer, Boolean, Real>(); }

  template <typename T>
  const T& as(std::string_view expected) const {
    if (!is<T>()) refuse(expected);
    return *get_if<T>();
  }
  // "expected ..., found ...", or why it is unusable.
  [[noreturn]] void refuse(std::string_view expected) const;

  Dim integer() const;  // Of an int or a bool.
  Expr number() const;  // An i64, a bool or an f64.
};

// Its Python type, for messages.
std::string_view type_name(const Object& object);
// Whether the two are known to be one and the same.
bool identical(const Object& a, const Object& b);

}  // namespace pliant::torch_import
