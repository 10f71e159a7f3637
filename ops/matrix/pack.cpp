#include "ops/matrix/families.h"
#include "ops/matrix/shares.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kArgumentCount = 6;
using PackBatches = Batches<2>;

Packing packing_of(const Slot* arguments) {
  return {.packed = static_cast<float*>(arguments[0].address),
          .b = static_cast<const float*>(arguments[1].address),
          .k = arguments[2].integer,
          .n = arguments[3].integer,
          .row_stride = arguments[4].integer,
          .column_stride = arguments[5].integer};
}

int64_t panel_count(const Packing& p) { return p.k > 0 && p.n > 0 ? ceil_div(p.n, kPanelWidth) : 0; }

int32_t pack(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop&) {
  const Packing p = packing_of(arguments);
  backend_of(state).pack(p, first_unit(begin, panel_count(p)), first_unit(end, panel_count(p)));
  return 0;
}

int32_t batched_pack(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop&) {
  const Packing whole = packing_of(arguments);
  const PackBatches batches(arguments + kArgumentCount);
  batches.for_each(panel_count(whole), begin, end, [&](const int64_t* offsets, int64_t first, int64_t last) {
    Packing p = whole;
    p.packed += offsets[0];
    p.b += offsets[1];
    backend_of(state).pack(p, first, last);
  });
  return 0;
}

}  // namespace

std::vector<LibraryKernel> pack_kernels() {
  return {{kPack, kArgumentCount, pack, backend_for},
          {kBatchedPack, kArgumentCount + PackBatches::kArgumentCount, batched_pack, backend_for}};
}

}  // namespace pliant::matrix
