#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <span>
#include <string>

// All memory is the CPU's, so these fields are only kept to be read back.
struct OrtMemoryInfo {
  OrtAllocatorType allocator_type = OrtDeviceAllocator;
  OrtMemType memory_type = OrtMemTypeDefault;
  int device = 0;

  friend bool operator==(const OrtMemoryInfo&, const OrtMemoryInfo&) = default;
};

namespace pliant::ort {

OrtAllocator& default_allocator();

struct GiveBack {
  void operator()(void* memory) const { allocator->Free(allocator, memory); }

  OrtAllocator* allocator;
};
// Memory of an allocator, until it is released to the caller.
template <typename T>
using Allocated = std::unique_ptr<T[], GiveBack>;

// Gives null for no bytes, and throws if the allocator fails.
void* allocate_with(OrtAllocator& allocator, size_t bytes);

template <typename T>
Allocated<T> allocate_array(OrtAllocator& allocator, size_t count) {
  return Allocated<T>(static_cast<T*>(allocate_with(allocator, count * sizeof(T))), {&allocator});
}

// The caller frees these with the allocator: each text, and the array.
char* new_text(OrtAllocator& allocator, std::string_view text);
char** new_texts(OrtAllocator& allocator, std::span<const std::string> texts);

void add_memory_entries(OrtApi& api);

}  // namespace pliant::ort
