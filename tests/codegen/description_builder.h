#pragma once

#include <bit>
#include <functional>
#include <optional>

#include "vm/program/kernel_description.h"

namespace pliant::testing {

// Appends steps to a description. Each method gives the position of the step that it made.
class DescriptionBuilder {
 public:
  using Id = uint32_t;
  using Body = std::function<void(Id index)>;

  const KernelDescription& description() const { return description_; }

  Id step(Operation operation, DType type, Id a = 0, Id b = 0, Id c = 0, int64_t immediate = 0) {
    description_.steps.push_back({operation, type, {a, b, c}, immediate});
    return description_.steps.size() - 1;
  }

  // An operation whose type follows from its first operand.
  Id apply(Operation operation, Id a, Id b = 0) {
    return step(operation, is_comparison(operation) ? DType::boolean : type_of(a), a, b);
  }

  Id argument(int64_t slot) { return step(Operation::argument, DType::i64, 0, 0, 0, slot); }
  Id constant(DType type, int64_t bits) { return step(Operation::constant, type, 0, 0, 0, bits); }
  Id integer(int64_t value) { return constant(DType::i64, value); }
  Id real(float value) { return constant(DType::f32, std::bit_cast<uint32_t>(value)); }
  // A constant if it is `known`, else the argument in `slot`.
  Id integer_or_argument(std::optional<int64_t> known, int64_t slot) {
    return known ? integer(*known) : argument(slot);
  }

  Id add(Id a, Id b) { return apply(Operation::add, a, b); }
  Id sub(Id a, Id b) { return apply(Operation::sub, a, b); }
  Id mul(Id a, Id b) { return apply(Operation::mul, a, b); }
  Id cast(DType type, Id a) { return step(Operation::cast, type, a); }
  Id select(Id condition, Id a, Id b) { return step(Operation::select, type_of(a), condition, a, b); }
  Id check_index(Id index, Id size, int check) {
    return step(Operation::check_index, DType::i64, index, size, 0, check);
  }

  // These take the array's address from the argument in `slot`.
  Id load(DType type, int64_t slot, Id index) { return step(Operation::load, type, argument(slot), index); }
  Id load_if(DType type, int64_t slot, Id index, Id guard) {
    return step(Operation::load_if, type, argument(slot), index, guard);
  }
  void store(int64_t slot, Id index, Id value) { step(Operation::store, type_of(value), argument(slot), index, value); }

  void loop(Id extent, const Body& body) { nest(Operation::loop, extent, 0, body); }
  void vector_loop(Id extent, const Body& body) { nest(Operation::loop, extent, kVectorLoop, body); }
  void range_loop(const Body& body) { nest(Operation::range_loop, 0, 0, body); }
  void vector_range_loop(const Body& body) { nest(Operation::range_loop, 0, kVectorLoop, body); }

  // A loop that reduces `term`, with kVectorLoop or 0 as its `kind`.
  Id reduce(Operation reduction, Id extent, int64_t kind, const std::function<Id(Id index)>& term) {
    Id result = 0;
    nest(Operation::loop, extent, kind, [&](Id index) { result = apply(reduction, term(index)); });
    return result;
  }

 private:
  DType type_of(Id id) const { return description_.steps[id].type; }

  void nest(Operation operation, Id extent, int64_t kind, const Body& body) {
    body(step(operation, DType::i64, extent, 0, 0, kind));
    step(Operation::end_loop, DType::i64);
  }

  KernelDescription description_;
};

using Id = DescriptionBuilder::Id;

}  // namespace pliant::testing
