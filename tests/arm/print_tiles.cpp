// Prints a name and the instructions of each matmul's largest tile, for modelled_speed.py.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/matrix/arm64/tiles.h"

int main() {
  using namespace pliant::matrix;
  using enum arm64::Multiply;
  const auto print = [](std::string_view name, const std::vector<uint32_t>& words) {
    fmt::print("{} {:08x}\n", name, fmt::join(words, " "));
  };
  const auto strip = [](arm64::Multiply multiply) {
    const Lookahead::At looks_at = multiply == paired_bytes ? Lookahead::At::nothing : Lookahead::At::panels;
    return arm64::assemble_strip(multiply, {kMaxTileRows, kPanelWidth, looks_at, RowsFrom::matrix});
  };
  const auto narrow = [](NarrowJob job, WeightType type) {
    return arm64::assemble_narrow_tile(true, {job, type, false, kMaxTileRows, 1});
  };
  print("f32", strip(floats));
  print("int8_udot", strip(biased_bytes));
  print("int8_sudot", strip(mixed_bytes));
  print("int8_usmmla", strip(paired_bytes));
  print("f16", narrow(NarrowJob::multiply, WeightType::f16));
  print("bf16", narrow(NarrowJob::multiply, WeightType::bf16));
  print("int4_blocks", narrow(NarrowJob::multiply_bytes, WeightType::int4));
  print("int8_blocks", narrow(NarrowJob::multiply_bytes, WeightType::int8));
  print("int4_blocks_f32", narrow(NarrowJob::multiply, WeightType::int4));
  print("int8_blocks_f32", narrow(NarrowJob::multiply, WeightType::int8));
}
