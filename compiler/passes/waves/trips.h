#pragma once

#include <optional>

#include "compiler/ir/ir.h"

namespace pliant {

// A load or a store of a row of a carried table.
struct RowAccess {
  const Node* node;
  Expr row;  // It needs no table, and its indices have few values.
};

// A loop whose trips meet only in rows of its carried tables, and whose data says beforehand in which.
struct Trips {
  std::vector<RowAccess> reads, writes;
  Dim table_rows;
  // Those whose operands a trip can compute from the tables that it starts with and from the earlier of these.
  std::vector<const Node*> matmuls;
};

// Gives nothing unless such a loop follows links in its data, and has a matmul that is worth sharing.
std::optional<Trips> find_independent_trips(const Module& module, const Node& loop);

// The indices that `row` mentions.
Dims indices_of(const Expr& row);

}  // namespace pliant
