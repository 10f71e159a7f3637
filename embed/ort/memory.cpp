#include "embed/ort/memory.h"

#include <vector>

#include "embed/ort/entry.h"
#include "embed/ort/key_values.h"
#include "vm/core/tensor.h"

// An arena's settings have no effect, since Pliant plans its memory when it compiles.
struct OrtArenaCfg {};

namespace pliant::ort {
namespace {

constexpr OrtMemoryInfo kDefaultMemory;

void* allocate_aligned(OrtAllocator*, size_t size) {
  void* memory = nullptr;
  return size > 0 && posix_memalign(&memory, kAlignment, size) == 0 ? memory : nullptr;
}

constinit OrtAllocator heap_allocator{
    .version = ORT_API_VERSION,
    .Alloc = allocate_aligned,
    .Free = [](OrtAllocator*, void* memory) { std::free(memory); },
    .Info = [](const OrtAllocator*) { return &kDefaultMemory; },
    .Reserve = allocate_aligned,
    .GetStats = [](const OrtAllocator*, OrtKeyValuePairs** statistics) noexcept -> OrtStatus* {
      *statistics = new_key_values({});
      return nullptr;
    },
    .AllocOnStream = [](OrtAllocator* self, size_t size, OrtSyncStream*) { return allocate_aligned(self, size); }};

void add_memory_info_entries(OrtApi& api) {
  using Info = const OrtMemoryInfo&;
  PLIANT_ENTRY(CreateCpuMemoryInfo) = [](OrtAllocatorType allocator, OrtMemType memory) {
    return new OrtMemoryInfo{allocator, memory};
  };
  PLIANT_ENTRY(CreateMemoryInfo) = [](std::string_view name, OrtAllocatorType allocator, int id, OrtMemType memory) {
    if (name != "Cpu") throw Error(ErrorCode::unsupported, "expected the memory \"Cpu\", found {:?}", name);
    return new OrtMemoryInfo{allocator, memory, id};
  };
  PLIANT_ENTRY(CreateMemoryInfo_V2) = [](std::string_view name, OrtMemoryInfoDeviceType device, uint32_t, int32_t id,
                                         OrtDeviceMemoryType, size_t, OrtAllocatorType allocator) {
    if (device != OrtMemoryInfoDeviceType_CPU)
      throw Error(ErrorCode::unsupported, "expected memory of the CPU, found {:?}, which is another device's", name);
    return new OrtMemoryInfo{allocator, OrtMemTypeDefault, id};
  };
  PLIANT_ENTRY(CompareMemoryInfo) = [](Info one, Info other) { return one == other ? 0 : -1; };
  PLIANT_ENTRY(MemoryInfoGetName) = [](Info) { return "Cpu"; };
  PLIANT_ENTRY(MemoryInfoGetId) = [](Info info) { return info.device; };
  PLIANT_ENTRY(MemoryInfoGetMemType) = [](Info info) { return info.memory_type; };
  PLIANT_ENTRY(MemoryInfoGetType) = [](Info info) { return info.allocator_type; };
  api.MemoryInfoGetDeviceType = [](const OrtMemoryInfo*, OrtMemoryInfoDeviceType* type) {
    *type = OrtMemoryInfoDeviceType_CPU;
  };
  api.MemoryInfoGetDeviceMemType = [](const OrtMemoryInfo*) noexcept { return OrtDeviceMemoryType_DEFAULT; };
  api.MemoryInfoGetVendorId = [](const OrtMemoryInfo*) noexcept { return 0U; };
  api.ReleaseMemoryInfo = release;
}

}  // namespace

OrtAllocator& default_allocator() { return heap_allocator; }

void* allocate_with(OrtAllocator& allocator, size_t bytes) {
  if (bytes == 0) return nullptr;
  void* memory = allocator.Alloc(&allocator, bytes);
  if (!memory) throw Error(ErrorCode::limit, "out of memory: cannot allocate {} bytes", bytes);
  return memory;
}

char* new_text(OrtAllocator& allocator, std::string_view text) {
  char* copy = allocate_array<char>(allocator, text.size() + 1).release();
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

char** new_texts(OrtAllocator& allocator, std::span<const std::string> texts) {
  Allocated<char*> array = allocate_array<char*>(allocator, texts.size());
  std::vector<Allocated<char>> copies;
  copies.reserve(texts.size());
  for (const std::string& text : texts) copies.emplace_back(new_text(allocator, text), GiveBack{&allocator});
  std::ranges::transform(copies, array.get(), &Allocated<char>::release);
  return array.release();
}

void add_memory_entries(OrtApi& api) {
  add_memory_info_entries(api);
  PLIANT_ENTRY(GetAllocatorWithDefaultOptions) = [] { return &heap_allocator; };
  PLIANT_ENTRY(CreateAllocator) = [] { return &heap_allocator; };
  api.ReleaseAllocator = [](OrtAllocator*) {};
  PLIANT_ENTRY(AllocatorAlloc) = [](OrtAllocator& allocator, size_t size) { return allocate_with(allocator, size); };
  PLIANT_ENTRY(AllocatorFree) = [](OrtAllocator& allocator, void* memory) { allocator.Free(&allocator, memory); };
  PLIANT_ENTRY(AllocatorGetInfo) = [](const OrtAllocator& allocator) { return allocator.Info(&allocator); };
  api.AllocatorGetStats = [](const OrtAllocator* allocator, OrtKeyValuePairs** statistics) noexcept {
    constexpr uint32_t kFirstWithStatistics = 23;
    const bool has_them = allocator->version >= kFirstWithStatistics && allocator->GetStats;
    return (has_them ? allocator : &heap_allocator)->GetStats(allocator, statistics);
  };

  PLIANT_ENTRY(CreateArenaCfg) = [] { return new OrtArenaCfg; };
  PLIANT_ENTRY(CreateArenaCfgV2) = [] { return new OrtArenaCfg; };
  api.ReleaseArenaCfg = release;
  PLIANT_ENTRY(CreateAndRegisterAllocator) = [] {};
  PLIANT_ENTRY(CreateAndRegisterAllocatorV2) = [] {};
  PLIANT_ENTRY(RegisterAllocator) = [] {};
  PLIANT_ENTRY(UnregisterAllocator) = [] {};
}

}  // namespace pliant::ort
