#pragma once

#include <pliant.h>

#include <memory>

#include "embed/c/errors.h"
#include "vm/run/executable.h"

struct pliant_model {
  std::shared_ptr<const pliant::Executable> executable;
};

namespace pliant::c {

inline const pliant_port* handle_of(const std::vector<Port>& ports, size_t index) {
  return index < ports.size() ? reinterpret_cast<const pliant_port*>(&ports[index]) : nullptr;
}

HostFunction host_function(pliant_function function, void* user_data);
HostFunction host_function(pliant_value_function function, void* user_data);

}  // namespace pliant::c
