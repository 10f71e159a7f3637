#pragma once

#include <set>

#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// What the objects that meet at a branch or a loop have in common. Where they differ it has leaves, each of which is
// one IR value on the edge.
struct Form {
  enum class Kind : uint8_t {
    undefined,
    none,
    opaque,  // It has no leaves, and so must be the same on every path.
    unusable,
    integer,
    boolean,
    real,
    tensor,
    storage,
    tuple,
    list,     // Its part is that of the contents,
    dict,     // and so is this one's.
    columns,  // Its part is that of an item.
    maybe,
  };

  Kind kind = Kind::undefined;
  std::optional<Object> fixed;  // If it is this on every path. Then it has no leaves.
  std::string text;             // A tuple's type, or why it is unusable.
  // Of a tensor or a storage. A size is kVaries unless it is the same on every path, and known outside of all loops
  // and branches.
  Type type;
  Dim length = kVaries;  // Of columns, likewise.
  bool is_number = false;
  bool is_complex = false;         // Then `type`, `order` and the leaf are those of its pairs.
  std::optional<AxisOrder> order;  // Of a tensor, if it is packed in this one on every path.
  bool may_be_borrowed = false;    // Then a tensor has a second leaf, for Heap::borrowed.
  std::set<Address> origins;       // The cells that it may be.
  bool is_loose = false;           // Of a list or a tensor: see Heap::is_loose.
  // These two matter only within an item of columns.
  bool may_repeat = false;     // A list, a dict or a tensor may be in another place of the list too.
  bool is_kept_apart = false;  // Tensors are a sequence even if they have one shape.
  std::vector<Form> parts;
};

Form describe(Context& context, const Object& object);
// The same, with nothing fixed that a leaf can hold.
Form generalized(Form form);
// The same, with nothing known of sizes, as in another function.
Form without_sizes(Form form);
// The type of the leaf, if the form is a number's.
std::optional<DType> number_type(const Form& form);

// May give one object for two that differ, so that they need no leaf.
using Chooser = std::function<std::optional<Object>(const Object& first, const Object& second)>;
Form join(const Form& first, const Form& second, const Chooser& choose = nullptr);
// For the items of lists and tuples, where a bool may also become an int, and an int a float.
Form join_items(const Form& first, const Form& second, const Chooser& choose = nullptr);
// Whether they have the same leaves, and the same origins among the cells below `first_ignored`.
bool is_equivalent(const Form& a, const Form& b, Address first_ignored);

// Appends the leaves of `object`, which `form` covers.
void flatten(Context& context, const Form& form, const Object& object, Values& leaves);
// Takes its leaves from the front of `leaves`.
Object rebuild(Context& context, const Form& form, std::span<const Value>& leaves);
// Notes that the list at `address` has copies of items of this form.
void hold_items(Context& context, Address address, const Form& item);

}  // namespace pliant::torch_import
