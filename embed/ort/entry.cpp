#include "embed/ort/entry.h"

namespace pliant::ort {

void refuse_null(size_t position) { throw Error(ErrorCode::usage, "argument {} must not be NULL", position + 1); }

size_t checked_index(size_t index, size_t count, std::string_view role) {
  if (index >= count)
    throw Error(ErrorCode::usage, "expected the index of one of {} {}, found {}", count, role,
                static_cast<int64_t>(index));
  return index;
}

}  // namespace pliant::ort
