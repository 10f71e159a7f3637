#pragma once

#include "ops/library.h"

namespace pliant::matrix {

std::vector<LibraryKernel> convolve_kernels();
std::vector<LibraryKernel> matmul_kernels();
std::vector<LibraryKernel> pack_kernels();

}  // namespace pliant::matrix
