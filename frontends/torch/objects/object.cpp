#include "frontends/torch/objects/object.h"

#include <algorithm>
#include <bit>

namespace pliant::torch_import {
namespace {

constexpr int64_t kMaxTupleDepth = 32, kMaxTupleWeight = 1 << 20;

bool same(const None&, const None&) { return true; }
bool same(const Unset&, const Unset&) { return true; }
bool same(const Undefined&, const Undefined&) { return true; }
bool same(const Unusable&, const Unusable&) { return true; }
bool same(const Integer& a, const Integer& b) { return a.value == b.value; }
bool same(const Boolean& a, const Boolean& b) { return a.value == b.value; }
bool same(const Real& a, const Real& b) { return a.value == b.value; }
bool same(const Text& a, const Text& b) { return a.text == b.text && a.values == b.values; }
bool same(const Name& a, const Name& b) { return a.path == b.path; }
bool same(const TensorRef& a, const TensorRef& b) {
  return a.storage == b.storage && a.steps == b.steps && a.is_complex == b.is_complex;
}
bool same(const Storage& a, const Storage& b) { return a.elements == b.elements; }
bool same(const Tuple& a, const Tuple& b) {
  return a.type == b.type && std::ranges::equal(*a.items, *b.items, identical);
}
bool same(const ListRef& a, const ListRef& b) { return a.contents == b.contents; }
bool same(const DictRef& a, const DictRef& b) { return a.contents == b.contents; }
bool same(const Columns& a, const Columns& b) { return a.columns == b.columns && a.item == b.item; }
bool same(const Generated& a, const Generated& b) { return a.item == b.item; }
bool same(const Instance& a, const Instance& b) { return a.attributes == b.attributes; }
bool same(const Maybe& a, const Maybe& b) { return a.present == b.present && identical(*a.value, *b.value); }

}  // namespace

std::optional<double> Real::known() const {
  return value->operation == Operation::constant ? std::optional(std::bit_cast<double>(value->bits)) : std::nullopt;
}

Tuple::Tuple() : Tuple(Objects()) {}

Tuple::Tuple(Objects content, std::string class_name)
    : items(std::make_shared<const Objects>(std::move(content))), type(std::move(class_name)) {
  for (const Object& item : *items) {
    const Tuple* inner = (item.is<Maybe>() ? *item.get_if<Maybe>()->value : item).get_if<Tuple>();
    depth = std::max(depth, inner ? inner->depth + 1 : 1);
    weight += inner ? inner->weight : 1;
  }
  if (depth > kMaxTupleDepth || weight > kMaxTupleWeight)
    throw Error(ErrorCode::limit, "a tuple or list is past the limit of {} items or {} levels", kMaxTupleWeight,
                kMaxTupleDepth);
}

void Object::refuse(std::string_view expected) const {
  if (const Unusable* unusable = get_if<Unusable>()) throw Error(ErrorCode::unsupported, "{}", unusable->reason);
  throw Error(ErrorCode::model, "expected {}, found {}", expected, type_name(*this));
}

Dim Object::integer() const { return is<Boolean>() ? get_if<Boolean>()->value : as<Integer>("an int").value; }

Expr Object::number() const {
  if (is<Integer>()) return integer();
  return is<Boolean>() ? cast(integer(), DType::boolean) : as<Real>("a number").value;
}

std::string_view type_name(const Object& object) {
  constexpr std::string_view kNames[] = {"None",  "no value", "no value", "no value", "int",    "bool",
                                         "float", "str",      "function", "Tensor",   "Tensor", "tuple",
                                         "list",  "dict",     "list",     "list",     "object", "Optional"};
  static_assert(std::size(kNames) == std::variant_size_v<Object::variant>);
  return kNames[object.index()];
}

bool identical(const Object& a, const Object& b) {
  return a.index() == b.index() && std::visit([&]<typename T>(const T& first) { return same(first, *b.get_if<T>()); },
                                              static_cast<const Object::variant&>(a));
}

}  // namespace pliant::torch_import
