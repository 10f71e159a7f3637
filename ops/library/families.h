#pragma once

#include <type_traits>
#include <utility>

#include "ops/library.h"

namespace pliant::library {

std::vector<LibraryKernel> detection_kernels();
std::vector<LibraryKernel> numeric_kernels();
std::vector<LibraryKernel> random_kernels();
std::vector<LibraryKernel> search_kernels();
std::vector<LibraryKernel> string_kernels();
std::vector<LibraryKernel> unicode_kernels();

template <typename T>
T from_slot(Slot slot) {
  if constexpr (std::is_pointer_v<T>)
    return static_cast<T>(slot.address);
  else
    return slot.integer;
}

template <typename... Parameters>
void call_with_slots(void (*function)(Parameters...), const Slot* slots) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    function(from_slot<Parameters>(slots[I])...);
  }(std::index_sequence_for<Parameters...>());
}

// A kernel from a function that takes pointers and int64_t, in the order that Builder::library gives them.
template <auto Function>
LibraryKernel kernel(std::string_view name) {
  constexpr auto kCount = []<typename... Parameters>(void (*)(Parameters...)) { return sizeof...(Parameters); };
  return {name, kCount(Function), [](const Slot* slots, int64_t, int64_t, const void*) {
            call_with_slots(Function, slots);
            return 0;
          }};
}

}  // namespace pliant::library
