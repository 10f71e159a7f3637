// With a seed, a node's first call gives the numbers of numpy's RandomState, and each later call new ones.
#include <algorithm>
#include <cmath>
#include <random>

#include "ops/library/families.h"
#include "vm/core/error.h"
#include "vm/platform/fork.h"
#include "vm/run/kernel_host.h"
#include "vm/run/thread_state.h"

namespace pliant::library {
namespace {

// SplitMix64, for draws without a seed. Starting a Mersenne twister would take longer than a loop's step.
struct FreshBits {
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }

  uint64_t operator()() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111eb;
    return bits ^ bits >> 31U;
  }

  uint64_t& state;
};

// The child of a fork starts anew, or it would repeat its parent's numbers.
FreshBits bits_of_this_thread() {
  ThreadState& thread = thread_state();
  if (std::exchange(thread.seeded_at_fork_depth, fork_depth()) != fork_depth()) {
    std::random_device device;
    thread.random_bits = std::uniform_int_distribution<uint64_t>()(device);
  }
  return {thread.random_bits};
}

// `key` starts with the seed, and is empty if there is none.
void with_generator(const int64_t* key, int64_t length, const auto& draw) {
  if (length == 0) {
    FreshBits bits = bits_of_this_thread();
    return draw(bits);
  }
  const int64_t earlier_calls = KernelHost::count_call();
  std::seed_seq mixed{key[0], key[0] >> 32, earlier_calls, earlier_calls >> 32};
  std::mt19937 generator = earlier_calls == 0 ? std::mt19937(key[0]) : std::mt19937(mixed);
  draw(generator);
}

// 53 random bits in [0, 1).
double next_fraction(std::mt19937& generator) {
  const uint64_t high = generator() >> 5U, low = generator() >> 6U;
  return static_cast<double>(high << 26U | low) * 0x1p-53;
}
double next_fraction(FreshBits& generator) { return static_cast<double>(generator() >> 11U) * 0x1p-53; }

void uniform(double* numbers, const int64_t* key, int64_t key_length, int64_t count) {
  with_generator(key, key_length,
                 [&](auto& generator) { std::generate_n(numbers, count, [&] { return next_fraction(generator); }); });
}

// Marsaglia's polar method.
void normal(double* numbers, const int64_t* key, int64_t key_length, int64_t count) {
  with_generator(key, key_length, [&](auto& generator) {
    for (int64_t done = 0; done < count;) {
      const double x = 2 * next_fraction(generator) - 1, y = 2 * next_fraction(generator) - 1, square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      numbers[done++] = scale * y;
      if (done < count) numbers[done++] = scale * x;
    }
  });
}

void draw_gamma(double* numbers, const double* shapes, int64_t count) {
  FreshBits bits = bits_of_this_thread();
  std::gamma_distribution<double> gamma;
  std::transform(shapes, shapes + count, numbers, [&](double shape) {
    if (shape > 0 && std::isfinite(shape)) return gamma(bits, decltype(gamma)::param_type(shape));
    return shape < 0 ? std::nan("") : shape;
  });
}

// How many of `trials` uniform numbers are below `chance`. The middle one has a beta distribution, and settles half of
// them (Knuth, The Art of Computer Programming, 3.4.1).
double successes(FreshBits& bits, double trials, double chance) {
  constexpr double kFewTrials = 16;
  double found = 0;
  while (trials > kFewTrials && chance > 0 && chance < 1) {
    const double rank = std::floor(trials / 2) + 1, above = trials - rank;
    const double left = std::gamma_distribution(rank)(bits);
    const double middle = left / (left + std::gamma_distribution(above + 1)(bits));
    if (middle >= chance)
      trials = rank - 1, chance /= middle;
    else
      found += rank, trials = above, chance = (chance - middle) / (1 - middle);
  }
  if (chance <= 0 || chance >= 1) return chance <= 0 ? found : found + trials;
  for (int i = 0; i < static_cast<int>(trials); ++i) found += next_fraction(bits) < chance ? 1 : 0;
  return found;
}

// How many events of a Poisson process come before `time`. When a given one comes has a gamma distribution.
double arrivals(FreshBits& bits, double time) {
  constexpr double kShortTime = 16;
  double found = 0;
  while (time > kShortTime) {
    const double rank = std::floor(time * 0.875), arrival = std::gamma_distribution(rank)(bits);
    if (arrival >= time) return found + successes(bits, rank - 1, time / arrival);
    found += rank, time -= arrival;
  }
  const double least = std::exp(-time);
  double product = next_fraction(bits);
  for (; product > least; ++found) product *= next_fraction(bits);
  return found;
}

void draw_poisson(double* numbers, const double* rates, int64_t count) {
  FreshBits bits = bits_of_this_thread();
  std::transform(rates, rates + count, numbers, [&](double rate) {
    if (!(rate >= 0)) throw Error(ErrorCode::run, "expected a Poisson rate of at least 0, found {}", rate);
    return std::isinf(rate) ? rate : arrivals(bits, rate);
  });
}

void draw_binomial(double* numbers, const double* trials, const double* chances, int64_t count) {
  FreshBits bits = bits_of_this_thread();
  std::transform(trials, trials + count, chances, numbers, [&](double total, double chance) {
    if (!std::isfinite(total) || std::isnan(chance)) return std::nan("");
    return successes(bits, std::max(std::floor(total), 0.0), chance);
  });
}

}  // namespace

std::vector<LibraryKernel> random_kernels() {
  std::vector kernels{kernel<uniform>("random_uniform"), kernel<normal>("random_normal"),
                      kernel<draw_gamma>("random_gamma"), kernel<draw_poisson>("random_poisson"),
                      kernel<draw_binomial>("random_binomial")};
  for (LibraryKernel& each : kernels) each.is_random = true;
  return kernels;
}

}  // namespace pliant::library
