#pragma once

#include <span>

#include "compiler/passes/copies/patterns.h"

namespace pliant {

// Copies of one subgraph, which are the steps of a loop. The nodes that stand for each other in all of them are a
// member. The last member needs all the others.
class Copies {
 public:
  // One result of a member.
  struct Place {
    size_t member = 0, result = 0;

    friend bool operator==(const Place&, const Place&) = default;
  };
  struct Use {
    enum class From : uint8_t { outside, same_step, step_before } from;
    Value value;         // From outside.
    Place place;         // From the same step.
    size_t carried = 0;  // From the step before.
  };

  // The subgraph in which `last` and `before` differ, if they are its last member in two steps that follow each other.
  // Each node that it looks at takes one from `budget`.
  static std::optional<Copies> propose(const Patterns& patterns, Node* last, Node* before, int64_t& budget);

  // Finds the steps, from the last one back. Where the last member is not carried, `lasts` has it for each step.
  void find_steps(const Patterns& patterns, std::span<const Value> lasts = {});

  bool is_recurrence() const;
  // Whether it carries something that its last member has no effect on, as a layer's input from a layer below.
  bool holds_another_recurrence() const;

  std::vector<std::vector<Node*>> steps;  // By step and member, from the first step. Until found, only the last.
  std::vector<std::vector<Use>> uses;     // By member.
  std::vector<Dims> advances;             // By member: how far each offset moves in a step.
  std::vector<Place> carried;
  Values initial;  // What the first step takes for `carried`.

 private:
  std::optional<Values> complete(const Patterns& patterns, std::vector<Node*>& step) const;
};

}  // namespace pliant
