// An LSTM with one input and 16 hidden units, and a dense layer whose result is added to the input.
#include "activations.h"
#include "baseline.h"

namespace baselines {
namespace {

constexpr int kHidden = 16, kVectors = kHidden / kLanes;
enum Gate { kInput, kOutput, kForget, kCandidate, kGates };  // In ONNX's order.

class Amplifier final : public Baseline {
 public:
  explicit Amplifier(const Weights& weights) {
    constexpr int kRows = kGates * kHidden;
    const float *w = weights.get("input", kRows), *r = weights.get("recurrent", kRows * kHidden);
    const float* b = weights.get("bias", 2 * kRows);
    for (int row = 0; row < kRows; ++row) {
      int gate = row / kHidden, lane = row % kLanes;
      float scale = gate == kCandidate ? 1 : 0.5f;
      Units& units = gates_[gate][row % kHidden / kLanes];
      units.input[lane] = scale * w[row];
      units.bias[lane] = scale * (b[row] + b[kRows + row]);
      for (int k = 0; k < kHidden; ++k) units.recurrent[k][lane] = scale * r[row * kHidden + k];
    }
    std::memcpy(dense_, weights.get("dense", kHidden), sizeof dense_);
  }

  void run(Call& call) override {
    auto [x, shape] = call.input({kAnyLength, 1, 1});
    float* y = call.output({shape[0], 1, 1});
    Floats hidden[kVectors] = {}, cell[kVectors] = {};
    for (int64_t t = 0; t < shape[0]; ++t) {
      Floats previous[kHidden], weighted = {};
      for (int k = 0; k < kHidden; ++k) previous[k] = splat_lane(hidden[k / kLanes], k % kLanes);
      for (int v = 0; v < kVectors; ++v) {
        auto sum = [&](Gate gate) { return gates_[gate][v].sum(x[t], previous); };
        Floats candidate = tanh(sum(kCandidate)), input = sigmoid_of_twice(sum(kInput));
        cell[v] = sigmoid_of_twice(sum(kForget)) * cell[v] + input * candidate;
        // The output gate comes last, to be computed while the cell's chain is waited for.
        hidden[v] = tanh(cell[v]) * sigmoid_of_twice(sum(kOutput));
        weighted += hidden[v] * dense_[v];
      }
      y[t] = x[t] + sum_of_lanes(weighted);
    }
  }

 private:
  // One vector of a gate's units.
  struct Units {
    Floats input, bias, recurrent[kHidden];

    Floats sum(float x, const Floats* previous) const {
      Floats even = bias + x * input, odd = previous[1] * recurrent[1];
      for (int k = 0; k < kHidden; k += 2) even += previous[k] * recurrent[k];
      for (int k = 3; k < kHidden; k += 2) odd += previous[k] * recurrent[k];
      return even + odd;
    }
  };

  Units gates_[kGates][kVectors];
  Floats dense_[kVectors];
};

}  // namespace

std::unique_ptr<Baseline> amplifier(const Weights& weights) { return std::make_unique<Amplifier>(weights); }

}  // namespace baselines
