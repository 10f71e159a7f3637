// With a seed, a node's first call gives the numbers of numpy's RandomState, and each later call new ones.
#include <algorithm>
#include <cmath>
#include <random>

#include "ops/library/families.h"
#include "vm/run/kernel_host.h"

namespace pliant::library {
namespace {

// `key` starts with the seed, and is empty if there is none.
std::mt19937 generator_for(const int64_t* key, int64_t length) {
  if (length == 0) return std::mt19937(std::random_device()());
  const int64_t earlier_calls = KernelHost::count_call();
  if (earlier_calls == 0) return std::mt19937(key[0]);
  std::seed_seq mixed{key[0], key[0] >> 32, earlier_calls, earlier_calls >> 32};
  return std::mt19937(mixed);
}

// 53 random bits in [0, 1).
double next_fraction(std::mt19937& generator) {
  const uint64_t high = generator() >> 5U, low = generator() >> 6U;
  return static_cast<double>(high << 26U | low) * 0x1p-53;
}

void uniform(double* numbers, const int64_t* key, int64_t key_length, int64_t count) {
  std::mt19937 generator = generator_for(key, key_length);
  std::generate_n(numbers, count, [&] { return next_fraction(generator); });
}

// Marsaglia's polar method.
void normal(double* numbers, const int64_t* key, int64_t key_length, int64_t count) {
  std::mt19937 generator = generator_for(key, key_length);
  for (int64_t done = 0; done < count;) {
    const double x = 2 * next_fraction(generator) - 1, y = 2 * next_fraction(generator) - 1, square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    numbers[done++] = scale * y;
    if (done < count) numbers[done++] = scale * x;
  }
}

}  // namespace

std::vector<LibraryKernel> random_kernels() {
  std::vector kernels{kernel<uniform>("random_uniform"), kernel<normal>("random_normal")};
  for (LibraryKernel& each : kernels) each.is_random = true;
  return kernels;
}

}  // namespace pliant::library
