#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vm/core/tensor.h"

namespace pliant {

// A fixed size, or a name, or neither. Tensor inputs that share a name must agree on the size. For an output the
// name may be a formula of the inputs' names.
struct Extent {
  int64_t size = -1;
  std::string name;

  bool is_fixed() const { return size >= 0; }
  friend bool operator==(const Extent&, const Extent&) = default;
};

// An input or output of a function.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  std::optional<std::vector<Extent>> shape;  // Absent if the rank varies. For a sequence, that of each item.
  bool is_sequence = false;
  bool is_optional = false;
  std::optional<uint32_t> default_value;  // In Program::constants.
  // Makes it a map from these keys to `dtype`, whose `shape` is [entries]. Its Datum is a Sequence of two tensors: the
  // keys [entries] and the values [entries]. The maps of a sequence share their keys, and have values [maps, entries].
  std::optional<DType> key_dtype;

  friend bool operator==(const Port&, const Port&) = default;
};

// "f32[seq, batch, 200]", "f32[?]", "f32[...]", "sequence<f32[?]>", "map<i64, f32>", "optional<...>".
std::string describe_type(const Port& port);

// The position of the input called `name`. The error lists the real inputs and suggests a near one.
size_t find_input(std::span<const Port> inputs, std::string_view name);

// Why `datum` is not of the port's type, or nothing. The names of sizes play no part.
std::string mismatch(const Port& port, const Datum& datum);

// Checks arguments against a function's inputs.
class InputChecker {
 public:
  explicit InputChecker(std::span<const Port> inputs);

  // Throws an input error that names the input, what was expected and what was found.
  void check(std::span<const Datum> arguments) const;

 private:
  struct Axis {
    size_t input, axis;
  };
  struct SharedName {
    Axis first, other;
  };

  [[noreturn]] void report_clash(const SharedName& shared, std::span<const Datum> arguments) const;

  std::span<const Port> inputs_;
  std::vector<SharedName> shared_names_;
};

}  // namespace pliant
