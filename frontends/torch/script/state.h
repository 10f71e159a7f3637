#pragma once

#include "frontends/torch/objects/context.h"
#include "frontends/torch/script/code.h"

namespace pliant::torch_import {

// The modules, tensors and other values in a pickle, whose storages are in `folder` of the archive.
Object load_state(Context& context, Archive& archive, const Code& code, const Pickled& root, const std::string& folder);

}  // namespace pliant::torch_import
