#pragma once

#include "frontends/torch/export/program.h"
#include "frontends/torch/objects/context.h"

namespace pliant::torch_import {

// One error for all the operators in `graph` that are not supported.
void check_operators(Context& context, const Graph& graph);

Objects build_graph(Context& context, const Graph& graph, const Objects& inputs);

}  // namespace pliant::torch_import
