#pragma once

#include "compiler/ir/ir.h"

// One function and one file for each pass. compiler/compile.cpp has their order.
namespace pliant {

// Makes a matmul whose weights are widened or dequantized constants read them as they are stored.
void fold_quantization(Module& module);

// Computes the nodes that depend on constants alone, unless the result would be much larger than its operands.
void fold_constants(Module& module);

// Makes nodes that repeat an earlier one, in their region or one around it, use that one's result.
void share_common_nodes(Module& module);

// Moves what is the same in every iteration out of its loop.
void hoist_invariants(Module& module);

// Drops what no output needs, carried values, scans and results of branches included. Checks stay.
void remove_dead_code(Module& module);

// Of the checks that one size is large enough, keeps the strictest, in the place of the first.
void merge_bounds(Module& module);

// Turns chained copies of a subgraph, as tracing leaves of a loop, back into a loop.
void recover_loops(Module& module);

// Makes one node of a matmul, a softmax of what is computed from it, and a matmul by those weights.
void find_attention(Module& module);

// Makes matmuls of one matrix by several others a single matmul.
void merge_products(Module& module);

// Multiplies the slices that a loop's steps take from a tensor many at a time, if a step has few rows.
void hoist_step_products(Module& module);

// Runs the trips of a loop over a tree or a graph in waves, so that those which are independent share their matmuls.
void run_in_waves(Module& module);

// Makes a scan of a carried value that no trip reads, if each only appends the same amount to it, or assigns the slice
// at its counter.
void append_as_scan(Module& module);

// Carries the element that a trip stores in a table to the next trip, if that loads it again.
void carry_last_store(Module& module);

// Transposes a matrix whose short rows a reduction meets many times, so that each lane of a vector can take one row.
void transpose_short_rows(Module& module);

// Gives a carried value that grows by concatenation a buffer with room to spare, so that a step copies only its part.
// The value may also be assigned to and lose its end, and pass through branches and inner loops.
void append_in_place(Module& module);

// Stores the result of a map or a concat with its axes in the order that its operands have in memory.
void order_axes(Module& module);

// Computes a map inside the maps that load it, where that repeats no work.
void inline_maps(Module& module);

// Takes an integer matmul with the maps around it, or two matmuls around a softmax, a block of rows at a time.
void block_rows(Module& module);

// Marks a map that is the only reader of a matmul or a convolution as `fused` to that, if it can finish its sums in
// place.
void fuse_epilogues(Module& module);

// Marks maps that can share a kernel as `fused`, and makes them neighbours.
void fuse_maps(Module& module);

// Marks as `native` the outermost loops that would spend much of their time between kernels.
void choose_native_loops(Module& module);

}  // namespace pliant
