#include "ops/registry.h"

#include <initializer_list>
#include <unordered_map>

#include "ops/library/families.h"
#include "ops/matrix/families.h"
#include "vm/core/made_once.h"

namespace pliant {
namespace {

std::unordered_map<std::string_view, LibraryKernel> list_kernels() {
  const std::initializer_list<KernelFamily> families = {
      matrix::block_kernels,    matrix::convolve_kernels,    matrix::matmul_kernels,      matrix::narrow_matmul_kernels,
      matrix::pack_kernels,     library::detection_kernels,  library::fourier_kernels,    library::numeric_kernels,
      library::random_kernels,  library::regex_kernels,      library::search_kernels,     library::string_kernels,
      library::unicode_kernels, matrix::elimination_kernels, library::orthogonal_kernels, matrix::attention_kernels,
      library::forest_kernels,  library::coupling_kernels,   library::wave_kernels};
  std::unordered_map<std::string_view, LibraryKernel> kernels;
  for (const KernelFamily family : families) {
    for (const LibraryKernel& kernel : family()) kernels.emplace(kernel.name, kernel);
  }
  return kernels;
}

}  // namespace

const LibraryKernel* find_library_kernel(std::string_view name) {
  const auto& kernels = made_once<list_kernels>();
  const auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

}  // namespace pliant
