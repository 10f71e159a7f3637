#include "embed/python/runtime/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <numpy/arrayobject.h>

#include <array>

#include "embed/python/runtime/foreign_tensor.h"
#include "vm/core/error.h"
#include "vm/run/boundary.h"

namespace pliant::python {
namespace {

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

std::span<const int64_t> shape_of(PyArrayObject* array) {
  return {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))};
}

// Looked up on first use, since the narrow types cost an import.
PyArray_Descr* descr_of(DType dtype) {
  static std::array<PyObject*, 256> cache{};
  PyObject*& descr = cache[static_cast<size_t>(dtype)];
  if (!descr)
    descr = nb::module_::import_("pliant._port").attr("dtype_named")(to_str(info(dtype).numpy_name)).release().ptr();
  return reinterpret_cast<PyArray_Descr*>(descr);
}

// For numpy's functions that take a reference over.
PyArray_Descr* new_descr_of(DType dtype) {
  PyArray_Descr* descr = descr_of(dtype);
  Py_INCREF(descr);
  return descr;
}

// A port, and whether it is an input or a host function's result.
struct Target {
  const Port& port;
  const char* role;
};

Error mismatch(const Target& target, std::string_view found) {
  const auto& [port, role] = target;
  return {ErrorCode::input, "{} \"{}\" must be {}, but is {}", role, port.name, describe_type(port), found};
}

bool holds(PyArrayObject* array, DType dtype) {
  const int found = PyArray_TYPE(array);
  if (dtype == DType::string) return found == NPY_OBJECT || found == NPY_VSTRING || PyTypeNum_ISSTRING(found);
  const int wanted = descr_of(dtype)->type_num;
  // C has several names for an integer of one width.
  return found == wanted ||
         (PyTypeNum_ISINTEGER(found) && PyTypeNum_ISINTEGER(wanted) && PyArray_EquivTypenums(found, wanted));
}

Error wrong_type(const Target& target, std::string_view found, std::span<const int64_t> shape) {
  const DType wanted = target.port.dtype;
  return mismatch(target, fmt::format("{}{}; it takes arrays of {}", found, shape,
                                      wanted == DType::string ? "str" : info(wanted).numpy_name));
}

Error bad_value(const char* role, std::string_view name, std::string_view problem) {
  return {ErrorCode::input, "{} \"{}\": {}", role, name, problem};
}

// Nothing for what numpy is to read.
std::optional<ForeignTensor> foreign(nb::handle value, const char* role, std::string_view name,
                                     std::vector<nb::object>& borrowed) try {
  if (PyArray_Check(value.ptr()) || PyArray_IsAnyScalar(value.ptr())) return std::nullopt;
  return to_foreign_tensor(value, borrowed);
} catch (const Error& error) {
  throw bad_value(role, name, error.what());
}

nb::object numpy_array(nb::handle value, const char* role, std::string_view name) try {
  return PyArray_Check(value.ptr()) ? nb::borrow(value) : checked(PyArray_FROM_O(value.ptr()));
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  throw bad_value(role, name, "it is not an array: " + from_str(nb::str(error.value())));
}

// Only for what numpy has read, which bounds its depth.
bool has_only_lists(nb::handle value) {
  if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr())) return false;
  for (const nb::handle item : value)
    if (!has_only_lists(item)) return false;
  return true;
}

// numpy's reading of `value`, if it has the port's element type.
nb::object array_for(nb::handle value, const Target& target) {
  nb::object array = numpy_array(value, target.role, target.port.name);
  // A list without elements has no element type, though numpy makes it float64.
  if (PyArray_SIZE(as_array(array)) == 0 && has_only_lists(value))
    array = checked(PyArray_CastToType(as_array(array), new_descr_of(target.port.dtype), 0));
  if (!holds(as_array(array), target.port.dtype))
    throw wrong_type(target, from_str(array.attr("dtype").attr("name")), shape_of(as_array(array)));
  if (shape_of(as_array(array)).size() > kMaxRank)
    throw mismatch(target, fmt::format("of rank {}, past the limit of {}", PyArray_NDIM(as_array(array)), kMaxRank));
  return array;
}

Tensor copy_strings(PyArrayObject* objects, const Target& target) {
  Tensor tensor = Tensor::allocate(DType::string, shape_of(objects));
  auto* const* item = static_cast<PyObject* const*>(PyArray_DATA(objects));
  for (std::string& text : tensor.elements<std::string>()) {
    PyObject* object = *item ? *item : Py_None;
    if (PyUnicode_Check(object)) {
      try {
        text = from_str(object);
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_UnicodeError)) throw;
        throw mismatch(target, "a string with half of a surrogate pair");
      }
    } else if (PyBytes_Check(object)) {
      text.assign(PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
    } else {
      throw mismatch(target, fmt::format("an array that holds an object of type {}", Py_TYPE(object)->tp_name));
    }
    ++item;
  }
  return tensor;
}

// A broadcast array can stand for more elements than any memory holds.
nb::object dense_copy(PyArrayObject* array, const Target& target) {
  PyObject* copy = PyArray_FromArray(array, new_descr_of(target.port.dtype), NPY_ARRAY_CARRAY_RO);
  if (copy || !PyErr_ExceptionMatches(PyExc_MemoryError)) return checked(copy);
  PyErr_Clear();
  throw Error(ErrorCode::limit, "{} {:?}: out of memory for a copy of its {} elements", target.role, target.port.name,
              PyArray_SIZE(array));
}

Tensor to_tensor(nb::handle value, const Target& target, std::vector<nb::object>& borrowed) {
  const Port& port = target.port;
  if (const std::optional<ForeignTensor> tensor = foreign(value, target.role, port.name, borrowed)) {
    if (tensor->dtype() != port.dtype) throw wrong_type(target, info(tensor->dtype()).numpy_name, tensor->shape());
    return tensor->read();
  }
  nb::object array = array_for(value, target);
  // The test covers order, alignment and byte order.
  if (port.dtype == DType::string || !PyArray_ISCARRAY_RO(as_array(array))) array = dense_copy(as_array(array), target);
  PyArrayObject* dense = as_array(array);
  if (port.dtype == DType::string) return copy_strings(dense, target);
  borrowed.push_back(std::move(array));
  return Tensor::borrow(port.dtype, shape_of(dense), PyArray_DATA(dense));
}

// With null `data`, numpy allocates the elements.
nb::object new_array(const Tensor& tensor, void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_descr_of(tensor.dtype()), static_cast<int>(tensor.rank()),
                                      tensor.shape().data(), nullptr, data, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object from_tensor(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    nb::object array = new_array(tensor, nullptr);
    auto** item = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
    for (const std::string& text : tensor.elements<std::string>()) {
      Py_XSETREF(*item, to_str(text).release().ptr());
      ++item;
    }
    return array;
  }

  using Owner = std::shared_ptr<const void>;
  auto owner = std::make_unique<Owner>(tensor.owner());
  nb::object base = checked(PyCapsule_New(owner.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<Owner*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  std::ignore = owner.release();
  nb::object array = new_array(tensor, tensor.data());
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) != 0) throw nb::python_error();
  return array;
}

// The keys or the values of a dict, as a vector. numpy alone would cut 1.5 to an integer, and read "2" as a number.
Tensor to_column(const nb::object& items, DType dtype, const Target& target, std::vector<nb::object>& borrowed) try {
  for (const nb::handle item : items) {
    const bool is_text = PyUnicode_Check(item.ptr()) || PyBytes_Check(item.ptr());
    const bool is_number = is_float(dtype) ? PyNumber_Check(item.ptr()) : PyIndex_Check(item.ptr());
    if (dtype == DType::string ? !is_text : is_text || !is_number)
      throw mismatch(
          target, fmt::format("a dict with an object of type {} in place of {}", Py_TYPE(item.ptr())->tp_name, dtype));
  }
  const nb::object array = checked(PyArray_FromAny(items.ptr(), new_descr_of(dtype), 1, 1, 0, nullptr));
  const Port column{.name = target.port.name, .dtype = dtype};
  return to_tensor(array, {column, target.role}, borrowed);
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  throw bad_value(target.role, target.port.name, from_str(nb::str(error.value())));
}

Sequence to_map(nb::handle value, const Target& target, std::vector<nb::object>& borrowed) {
  if (target.port.is_sequence) throw bad_value(target.role, target.port.name, "a sequence of maps cannot be given");
  if (!PyDict_Check(value.ptr()))
    throw mismatch(target, fmt::format("of type {}; a map is a dict", Py_TYPE(value.ptr())->tp_name));
  const nb::object keys = checked(PyDict_Keys(value.ptr())), values = checked(PyDict_Values(value.ptr()));
  return Sequence({to_column(keys, *target.port.key_dtype, target, borrowed),
                   to_column(values, target.port.dtype, target, borrowed)});
}

nb::object element_of(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::f32) return nb::float_(tensor.elements<float>()[index]);
  if (tensor.dtype() == DType::i64) return nb::int_(tensor.elements<int64_t>()[index]);
  if (tensor.dtype() == DType::string) return to_str(tensor.elements<std::string>()[index]);
  return from_tensor(tensor).attr("item")(index);
}

// A dict for values of rank 1, and a list of dicts for those of rank 2.
nb::object from_maps(const Tensor& keys, const Tensor& values) {
  std::vector<nb::object> names(keys.size());
  for (int64_t i = 0; i < keys.size(); ++i) names[i] = element_of(keys, i);
  const auto map_at = [&](int64_t row) {
    nb::object map = checked(PyDict_New());
    for (int64_t i = row * keys.size(); const nb::object& name : names)
      if (PyDict_SetItem(map.ptr(), name.ptr(), element_of(values, i++).ptr()) != 0) throw nb::python_error();
    return map;
  };
  if (values.rank() == 1) return map_at(0);
  nb::list maps;
  for (int64_t row = 0; row < values.shape()[0]; ++row) maps.append(map_at(row));
  return maps;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

Datum to_datum(nb::handle value, const Port& port, std::vector<nb::object>& borrowed, const char* role) {
  const Target target{port, role};
  if (value.is_none()) return None();
  if (port.key_dtype) return to_map(value, target, borrowed);
  if (!port.is_sequence) return to_tensor(value, target, borrowed);
  if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr()))
    throw mismatch(target, fmt::format("of type {}; a sequence is a list of arrays", Py_TYPE(value.ptr())->tp_name));
  std::vector<Tensor> items;
  for (const nb::handle item : value) items.push_back(to_tensor(item, target, borrowed));
  return Sequence(std::move(items));
}

nb::object from_datum(const Datum& datum, const Port& port) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return from_tensor(*tensor);
  const auto* sequence = std::get_if<Sequence>(&datum);
  if (!sequence) return nb::none();
  if (port.key_dtype) return from_maps(sequence->items().at(0), sequence->items().at(1));
  nb::list items;
  for (const Tensor& item : sequence->items()) items.append(from_tensor(item));
  return items;
}

nb::object from_data(std::span<const Datum> data, std::span<const Port> ports) {
  nb::object result = checked(PyList_New(std::ssize(data)));
  for (Py_ssize_t i = 0; i < std::ssize(data); ++i)
    PyList_SET_ITEM(result.ptr(), i, from_datum(data[i], ports[i]).release().ptr());
  return result;
}

Datum copy_of(Datum datum) {
  for_each_tensor(datum, [](Tensor& tensor) { tensor = tensor.clone(); });
  return datum;
}

DType own_dtype(nb::handle value, const Port& port) {
  const bool has_items = port.is_sequence && (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()));
  const nb::object tensor = has_items && nb::len(value) > 0 ? nb::object(value[0]) : nb::borrow(value);
  std::vector<nb::object> borrowed;
  if (const std::optional<ForeignTensor> other = foreign(tensor, "input", port.name, borrowed)) return other->dtype();
  const nb::object array = numpy_array(tensor, "input", port.name);
  if (PyArray_SIZE(as_array(array)) == 0 && has_only_lists(tensor)) return port.dtype;
  // Finding a type by its name runs Python code, and the narrow ones cost an import.
  for (const DType common : {DType::f32, DType::i64})
    if (holds(as_array(array), common)) return common;
  const std::string name = from_str(array.attr("dtype").attr("name"));
  for (const DTypeInfo& type : kDTypes)
    if (type.numpy_name == name && type.dtype != DType::string) return type.dtype;
  return port.dtype;
}

}  // namespace pliant::python
