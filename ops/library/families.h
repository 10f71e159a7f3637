#pragma once

#include <type_traits>
#include <utility>

#include "ops/library/library_kernel.h"

namespace pliant::library {

std::vector<LibraryKernel> detection_kernels();
std::vector<LibraryKernel> numeric_kernels();
std::vector<LibraryKernel> random_kernels();
std::vector<LibraryKernel> regex_kernels();
std::vector<LibraryKernel> search_kernels();
std::vector<LibraryKernel> string_kernels();
std::vector<LibraryKernel> unicode_kernels();

template <typename T>
inline constexpr bool kIsStop = std::is_same_v<T, const Stop&>;

template <typename T>
T parameter(const Slot* slot, const Stop* stop) {
  if constexpr (kIsStop<T>)
    return *stop;
  else if constexpr (std::is_pointer_v<T>)
    return static_cast<T>(slot->address);
  else
    return slot->integer;
}

template <typename... Parameters>
void call_with_slots(void (*function)(Parameters...), const Slot* slots, const Stop& stop) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    function(parameter<Parameters>(slots + I, &stop)...);
  }(std::index_sequence_for<Parameters...>());
}

// A kernel from a function that takes pointers and int64_t, in the order that Builder::library gives them, and then
// the Stop if it heeds one.
template <auto Function>
LibraryKernel kernel(std::string_view name) {
  constexpr auto kCount = []<typename... Parameters>(void (*)(Parameters...)) {
    return (uint32_t{!kIsStop<Parameters>} + ...);
  };
  return {name, kCount(Function), [](const Slot* slots, int64_t, int64_t, const void*, const Stop& stop) {
            call_with_slots(Function, slots, stop);
            return 0;
          }};
}

}  // namespace pliant::library
