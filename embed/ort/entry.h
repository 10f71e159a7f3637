#pragma once

#include <algorithm>
#include <span>
#include <tuple>

#include "embed/ort/status.h"
#include "vm/core/error.h"

// Fills in an entry of `api` that returns a status, with a lambda:
//
//   PLIANT_ENTRY(GetDimensionsCount) = [](const OrtTensorTypeAndShapeInfo& info) { return info.sizes.size(); };
//
// - A parameter that is a reference or a string_view takes a pointer, and refuses NULL.
// - What the lambda returns is stored through the entry's last argument.
// - Arguments for which it has no parameter are ignored, so `[] {}` is an entry without effect.
// - An exception becomes a status that names the entry.
#define PLIANT_ENTRY(name) ::pliant::ort::entry<#name>(api.name)

namespace pliant::ort {

// A string literal as the argument of a template.
template <size_t kSize>
struct EntryName {
  constexpr EntryName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }

  char text[kSize]{};
};

[[noreturn]] void refuse_null(size_t position);

template <typename Parameter, typename Argument>
Parameter passed_as(Argument argument, size_t position) {
  if constexpr (std::is_reference_v<Parameter> || std::is_same_v<Parameter, std::string_view>)
    if (!argument) refuse_null(position);
  if constexpr (std::is_reference_v<Parameter>)
    return *argument;
  else
    return argument;
}

template <typename Body, typename Result, typename... Parameters, typename... Arguments>
void call_body(Result (Body::*)(Parameters...) const, Arguments... all) {
  const std::tuple arguments(all...);
  const auto call = [&]<size_t... kAt>(std::index_sequence<kAt...>) {
    return Body()(passed_as<Parameters>(std::get<kAt>(arguments), kAt)...);
  };
  if constexpr (std::is_void_v<Result>) {
    call(std::index_sequence_for<Parameters...>());
  } else {
    constexpr size_t kLast = sizeof...(Arguments) - 1;
    auto* result = std::get<kLast>(arguments);
    if (!result) refuse_null(kLast);
    *result = call(std::index_sequence_for<Parameters...>());
  }
}

template <EntryName kName, typename... Arguments>
struct Entry {
  template <typename Body>
  Entry& operator=(Body) {
    slot = [](Arguments... arguments) noexcept -> OrtStatus* {
      try {
        call_body(&Body::operator(), arguments...);
        return nullptr;
      } catch (...) {
        return status_of_current_exception(kName.text);
      }
    };
    return *this;
  }

  OrtStatus* (*&slot)(Arguments...) noexcept;
};

template <EntryName kName, typename... Arguments>
Entry<kName, Arguments...> entry(OrtStatus* (*&slot)(Arguments...) noexcept) {
  return {slot};
}

// For the entries that free what another made.
template <typename T>
void release(T* object) {
  delete object;
}

// An array that the caller passes, which may be NULL only if it is empty.
template <typename T>
std::span<T> array_of(T* items, size_t count, std::string_view role) {
  if (!items && count > 0) throw Error(ErrorCode::usage, "expected {} {}, found NULL", count, role);
  return {items, count};
}

// The same, where no item may be NULL either.
template <typename T>
std::span<T> full_array_of(T* items, size_t count, std::string_view role) {
  const std::span<T> array = array_of(items, count, role);
  if (const auto hole = std::ranges::find(array, nullptr); hole != array.end())
    throw Error(ErrorCode::usage, "expected {} {}, found NULL at index {}", count, role, hole - array.begin());
  return array;
}

// Throws unless `index` is below `count`.
size_t checked_index(size_t index, size_t count, std::string_view role);

}  // namespace pliant::ort
