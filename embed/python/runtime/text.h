#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <string>
#include <string_view>

// Names and strings in a model are bytes, which need not be UTF-8. Those that are not come back as they went.
namespace pliant::python {

namespace nb = nanobind;

// Takes over the result of a Python C function.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

inline nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

inline std::string from_str(nb::handle text) {
  const nb::bytes bytes(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

inline nb::dict to_dict(const std::map<std::string, std::string>& entries) {
  nb::dict result;
  for (const auto& [key, value] : entries) result[to_str(key)] = to_str(value);
  return result;
}

}  // namespace pliant::python
