#include "vm/core/error.h"

#include <fmt/format.h>

namespace pliant {

Error::Error(ErrorCode code, fmt::string_view format, fmt::format_args args, int)
    : std::runtime_error(fmt::vformat(format, args)), code_(code) {}

Error Error::within(std::string_view place) const { return {code_, "{}: {}", place, what()}; }

}  // namespace pliant
