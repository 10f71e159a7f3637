#pragma once

#include "compiler/shape/dim_table.h"

namespace pliant {

// How sizes and indices depend on the number of steps in a chunk, which is taken to be at least 1.
class Timeline {
 public:
  Timeline(DimTable& dims, const Atom* length);

  const Dim& length() const { return nonempty_; }
  // `dim` in terms of length(), which folds what only an empty chunk needs.
  Dim simplified(const Dim& dim) const;
  // Whether it changes with the length, or holds an index or a counter whose range does.
  bool varies(const Dim& dim) const;
  // The n for which `size` is n * length, if there is one.
  std::optional<Dim> rows_per_step(const Dim& size) const;

  // An axis may join time with others, as (outer * length + step) * inner + row. Whether `position` on such an axis is
  // in `step`, with an outer and a row that do not vary.
  bool is_in_step(const Dim& position, const Dim& inner, const Dim& step) const;

 private:
  DimTable& dims_;
  const Atom* length_;
  Dim nonempty_;
};

}  // namespace pliant
