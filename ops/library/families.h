#pragma once

#include <type_traits>
#include <utility>

#include "ops/library/library_kernel.h"

namespace pliant::library {

std::vector<LibraryKernel> coupling_kernels();
std::vector<LibraryKernel> detection_kernels();
std::vector<LibraryKernel> forest_kernels();
std::vector<LibraryKernel> fourier_kernels();
std::vector<LibraryKernel> numeric_kernels();
std::vector<LibraryKernel> orthogonal_kernels();
std::vector<LibraryKernel> random_kernels();
std::vector<LibraryKernel> regex_kernels();
std::vector<LibraryKernel> search_kernels();
std::vector<LibraryKernel> string_kernels();
std::vector<LibraryKernel> unicode_kernels();
std::vector<LibraryKernel> wave_kernels();

// What LibraryKernel::state_for chose, and the Stop.
struct Setting {
  const void* state;
  const Stop& stop;
};

template <typename T>
inline constexpr bool kIsStop = std::is_same_v<T, const Stop&>;
template <typename T>
inline constexpr bool kIsSetting = std::is_same_v<T, const Setting&>;

template <typename T>
T parameter(const Slot* slot, const Setting* setting) {
  if constexpr (kIsStop<T>)
    return setting->stop;
  else if constexpr (kIsSetting<T>)
    return *setting;
  else if constexpr (std::is_pointer_v<T>)
    return static_cast<T>(slot->address);
  else
    return slot->integer;
}

template <typename... Parameters>
void call_with_slots(void (*function)(Parameters...), const Slot* slots, const Setting& setting) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    function(parameter<Parameters>(slots + I, &setting)...);
  }(std::index_sequence_for<Parameters...>());
}

// A kernel from a function that takes pointers and int64_t, in the order that Builder::library gives them, and then
// the Stop or the Setting if it needs one.
template <auto Function>
LibraryKernel kernel(std::string_view name) {
  constexpr auto kCount = []<typename... Parameters>(void (*)(Parameters...)) {
    return (uint32_t{!kIsStop<Parameters> && !kIsSetting<Parameters>} + ...);
  };
  return {name, kCount(Function), [](const Slot* slots, int64_t, int64_t, const void* state, const Stop& stop) {
            call_with_slots(Function, slots, {state, stop});
            return 0;
          }};
}

}  // namespace pliant::library
