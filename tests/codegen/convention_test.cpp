// Both kinds of generated code against the System V calling convention.
#ifdef __x86_64__
#include <cpuid.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/codegen/codegen.h"
#include "ops/matrix/x64/backend.h"
#include "tests/codegen/description_builder.h"
#include "vm/platform/code_pages.h"
#include "vm/platform/target.h"
#include "vm/platform/x64_features.h"

// Gives 0 if function(first, begin, end, _, stop) keeps the registers that a callee must.
// It starts with clean vector registers.
extern "C" uint64_t changes_to_kept_registers(const void* first, int64_t begin, int64_t end, const void* function,
                                              const pliant::Stop& stop);
asm(R"(
  .pushsection .text
changes_to_kept_registers:
  .irp name, rbx, rbp, r12, r13, r14, r15
    push %\name
  .endr
  push %rax
  .set mark, 0x5eed0000
  .irp name, rbx, rbp, r12, r13, r14, r15
    mov $mark, %\name
    .set mark, mark + 1
  .endr
  vzeroupper
  call *%rcx
  pop %rax
  xor %eax, %eax
  .irp name, r15, r14, r13, r12, rbp, rbx
    .set mark, mark - 1
    xor $mark, %\name
    or %\name, %rax
    pop %\name
  .endr
  ret
  .popsection
)");

namespace pliant::testing {
namespace {

// Whether the upper parts of the first 16 vector registers are in use, which slows the caller's SSE code down.
bool upper_parts_are_in_use() {
  unsigned eax = 0, unused = 0;
  if (__get_cpuid_count(0xd, 1, &eax, &unused, &unused, &unused) == 0 || (eax & 4U) == 0) return false;
  asm volatile("xgetbv" : "=a"(eax), "=d"(unused) : "c"(1));
  return (eax & 0x44U) != 0;
}

class Convention : public ::testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!host_target().runs(GetParam())) GTEST_SKIP() << "this CPU cannot run the code";
    asm volatile("vzeroupper");
    reports_upper_parts_ = !upper_parts_are_in_use();  // An emulator may say that they always are.
  }

  void call(const void* function, const void* first, int64_t end) const {
    const uint64_t changes = changes_to_kept_registers(first, 0, end, function, kNeverStop);
    const bool is_dirty = reports_upper_parts_ && upper_parts_are_in_use();
    EXPECT_EQ(changes, 0);
    EXPECT_FALSE(is_dirty);
  }

 private:
  bool reports_upper_parts_ = false;
};

TEST_P(Convention, IsKeptByEveryKindOfTile) {
  using namespace matrix;
  constexpr int64_t kDepth = kUnroll + 1, kWidth = kMaxTilePanels * kPanelWidth, kOffsets[] = {0};
  const std::vector<float> ones(kDepth * kWidth, 1);
  const Backend& backend = tuned_backends(GetParam())->floats;
  const Lookahead lookahead{};
  Patches patches{.offsets = std::begin(kOffsets), .end = std::end(kOffsets)};
  std::ranges::fill(patches.rows, ones.data());
  const Patches table{.table = std::begin(patches.rows), .end = static_cast<const void*>(std::end(patches.rows))};
  for (int rows = 1; rows <= kMaxTileRows; ++rows)
    for (int columns = kPanelWidth - 1; columns < backend.tile_panels(rows) * kPanelWidth; columns += kPanelWidth)
      for (const auto looks_at : {Lookahead::At::nothing, Lookahead::At::rows, Lookahead::At::panels})
        for (const RowsFrom rows_from : {RowsFrom::matrix, RowsFrom::offsets, RowsFrom::table}) {
          std::vector<float> c(rows * columns);
          const Strip strip{.c = c.data(),
                            .a = ones.data(),
                            .packed = ones.data(),
                            .addend = ones.data(),
                            .c_row_stride = columns,
                            .panel_stride = kDepth * kPanelWidth,
                            .k = kDepth,
                            .lookahead = &lookahead,
                            .patches = rows_from == RowsFrom::table ? &table : &patches};
          const StripFunction function = backend.strip({rows, columns, looks_at, rows_from});
          call(reinterpret_cast<const void*>(function), &strip, columns);
          ASSERT_EQ(c, std::vector<float>(c.size(), kDepth + 1));
        }
}

TEST_P(Convention, IsKeptByAKernelThatSpillsPagesOfRegisters) {
  // Reverses the order of the rows. All are loaded before any is stored, and a bad index leaves in between.
  constexpr int kRows = 160, kSize = 32;
  DescriptionBuilder b;
  b.vector_range_loop([&](Id i) {
    const auto in_row = [&](int64_t row) { return b.add(i, b.integer(row * kSize)); };
    std::vector<Id> loaded(kRows);
    for (int n = 0; n < kRows; ++n) loaded[n] = b.load(DType::f32, 0, in_row(n));
    const Id checked = b.check_index(i, b.argument(1), 0);
    b.store(0, checked, loaded.back());
    for (int n = 1; n < kRows; ++n) b.store(0, in_row(n), loaded[kRows - 1 - n]);
  });
  Kernel kernel{.argument_count = 2, .description = b.description()};
  generate_code({&kernel, 1}, {&GetParam(), 1});
  const CodePages pages(kernel.code.at(0).bytes);

  // The stack is touched page by page, with `sub rsp, 4096`, so that an overflow meets the guard page.
  constexpr uint8_t kOnePageDown[] = {0x48, 0x81, 0xec, 0x00, 0x10, 0x00, 0x00};
  EXPECT_FALSE(std::ranges::search(kernel.code[0].bytes, kOnePageDown).empty());

  for (const int64_t valid : {kSize, 0}) {
    std::vector<float> rows(size_t{kRows} * kSize);
    rows.back() = 1;
    const Slot arguments[] = {{.address = rows.data()}, {.integer = valid}};
    call(pages.entry<const void*>(), arguments, kSize);
    EXPECT_EQ(rows[kSize - 1], valid != 0 ? 1 : 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Convention, ::testing::Values(x64::kAvx2, x64::kAvx512));

}  // namespace
}  // namespace pliant::testing
#endif
