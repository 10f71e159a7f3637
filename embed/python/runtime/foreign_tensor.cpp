#include "embed/python/runtime/foreign_tensor.h"

#include "vm/core/error.h"

namespace pliant::python {
namespace {

constexpr const char *kVersioned = "dltensor_versioned", *kUnversioned = "dltensor";

nb::object ask_for_capsule(const nb::object& method) {
  try {
    return method(nb::arg("max_version") = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method();  // It is older than DLPack 1.0.
}

// The capsule keeps its name, so its own destructor calls the tensor's deleter.
ForeignTensor look_inside(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kUnversioned))
    return ForeignTensor(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kUnversioned))->dl_tensor);
  if (!PyCapsule_IsValid(capsule.ptr(), kVersioned))
    throw Error(ErrorCode::input, "expected an unused DLPack capsule, found {}", from_str(nb::repr(capsule)));
  const auto* managed = static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), kVersioned));
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    throw Error(ErrorCode::input, "expected DLPack {}, found {}", DLPACK_MAJOR_VERSION, managed->version.major);
  return ForeignTensor(managed->dl_tensor, managed->flags);
}

}  // namespace

std::optional<ForeignTensor> to_foreign_tensor(nb::handle value, std::vector<nb::object>& borrowed) {
  if (PyCapsule_CheckExact(value.ptr())) return look_inside(borrowed.emplace_back(nb::borrow(value)));
  if (!nb::hasattr(value, "__dlpack__")) return std::nullopt;
  try {
    // PyTorch may keep a tensor's sign apart from its elements, and DLPack has no place for that.
    const nb::object plain = nb::hasattr(value, "resolve_neg") ? value.attr("resolve_neg")() : nb::borrow(value);
    borrowed.push_back(ask_for_capsule(plain.attr("__dlpack__")));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    if (nb::hasattr(value, "__array__")) return std::nullopt;
    throw Error(ErrorCode::input, "its __dlpack__ failed: {}", from_str(nb::str(error.value())));
  }
  return look_inside(borrowed.back());
}

}  // namespace pliant::python
