#pragma once

#include "frontends/torch/aten/schema.h"

// torch.autocast on the CPU. Context::autocast holds the type of the region that is being compiled.
namespace pliant::torch_import {

// The arguments of the operator `name`, with their tensors in the type that it runs in within the current region.
Arguments autocast_arguments(Context& context, std::string_view name, Arguments arguments);

// The type of a region that asks for `dtype`, which is a code or None. Only halves turn autocast on.
std::optional<DType> autocast_type(const Object& dtype);

// A `with torch.autocast(device, dtype, enabled)`, for as long as it lives.
class AutocastRegion {
 public:
  AutocastRegion(Context& context, const Object& device, const Object& dtype, const Object& enabled);
  AutocastRegion(const AutocastRegion&) = delete;
  AutocastRegion& operator=(const AutocastRegion&) = delete;
  ~AutocastRegion() { context_.autocast = outer_; }

 private:
  Context& context_;
  std::optional<DType> outer_;
};

}  // namespace pliant::torch_import
