#pragma once

#include "session/interface/declarations.h"
#include "session/variant.h"

// What a model means to ONNX Runtime, which checks inputs against their declarations only in part. It lets sizes of one
// name differ, takes any rank for a scalar, and any shapes for the items of a sequence. Compiled code relies on the
// declarations, so such inputs need a variant.
namespace pliant::onnx_runtime {

using FixedSizes = std::map<std::string, int64_t>;

// `inputs`, which are the declared or the written ones, with each size fixed by the name that it was written with.
std::vector<Port> with_sizes(std::vector<Port> inputs, const Declarations& declared, const FixedSizes& sizes);

// Whether every tensor has a rank, so that the model can be compiled before any run.
bool has_ranks(std::span<const Port> inputs);
// Whether any values could need a variant.
bool can_depart(std::span<const Port> inputs);
// The variant that takes `values`. What else is wrong with them is for its executable to report.
Variant variant_for(std::span<const Port> inputs, std::span<const Datum> values);
// What the compiler is told for a variant.
InputShapes shapes_of(std::span<const Port> inputs, const Variant& variant);

// The outputs as a session reports them. For each size it prefers one that is proved to be fixed, then the declared
// one, then an input's name.
std::vector<Port> reported_outputs(const Declarations& declared, std::span<const Port> inputs,
                                   std::span<const Port> compiled);

// Throws an unsupported error for an entry of the session's configuration that would change results or write a file.
void check_config_entry(std::string_view key, std::string_view value);

}  // namespace pliant::onnx_runtime
