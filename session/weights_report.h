#pragma once

#include "session/runner.h"

namespace pliant {

// How far quantizing a model's weights moves its outputs, over any number of samples.
class WeightsReport {
 public:
  struct Output {
    std::string name;
    // For floats, the norm of the difference over the norm of the original. Otherwise the share that changed. Samples
    // in which the shape changed do not count.
    double error = 0;
    bool is_float = true;
    bool changed_shape = false;
  };
  struct Layer {
    std::string name;
    Output most_moved;  // With this layer alone quantized.
  };

  // Runs one sample with no layer quantized, with all, and with each alone. `runner` is of a model that was compiled
  // with WeightOptions::is_switchable.
  void add(Runner& runner, std::span<const Datum> inputs, const RunOptions& options);

  // With all layers quantized.
  std::vector<Output> outputs() const { return summarize(all_); }
  // Those that move an output most come first.
  std::vector<Layer> layers() const;
  // For people to read. It lists only the first layers.
  std::string text() const;

 private:
  struct Movement {
    void add(const Tensor& original, const Tensor& quantized);
    void add(const Datum& original, const Datum& quantized);

    // Sums of squares, or counts of elements.
    long double moved = 0, whole = 0;
    bool changed_shape = false;
  };

  std::vector<Output> summarize(std::span<const Movement> movements) const;

  std::vector<Port> outputs_;
  std::vector<Movement> all_;
  std::map<std::string, std::vector<Movement>> by_layer_;
  size_t samples_ = 0;
};

}  // namespace pliant
