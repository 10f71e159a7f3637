// What a hand-written baseline sees of Python: its weights when it is made, and the arrays of each call.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace baselines {

// A model's flattened parameters.
class Weights {
 public:
  using ByName = std::map<std::string, std::vector<float>>;

  explicit Weights(const ByName& values) : values_(values) {}

  // Throws unless there is such a parameter with that many elements.
  const float* get(const std::string& name, size_t size) const;

 private:
  const ByName& values_;
};

inline constexpr int64_t kAnyLength = -1;
using Shape = std::initializer_list<int64_t>;

struct Input {
  const float* data;
  const int64_t* shape;
};

class Call {
 public:
  // Takes the next input. Throws unless it is a contiguous fp32 array of that shape, with at least one element.
  virtual Input input(Shape shape) = 0;
  // These allocate the next output.
  virtual float* output(Shape shape) = 0;
  virtual int64_t* integer_output(Shape shape) = 0;

 protected:
  ~Call() = default;
};

class Baseline {
 public:
  virtual ~Baseline() = default;
  virtual void run(Call& call) = 0;
};

std::unique_ptr<Baseline> amplifier(const Weights& weights);
std::unique_ptr<Baseline> dtw(const Weights& weights);
std::unique_ptr<Baseline> kalman_by_hand(const Weights& weights);
std::unique_ptr<Baseline> ode_adaptive(const Weights& weights);
std::unique_ptr<Baseline> selective_scan(const Weights& weights);
std::unique_ptr<Baseline> viterbi(const Weights& weights);

}  // namespace baselines
