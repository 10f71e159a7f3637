#include "ops/matrix/tiles/backend.h"

namespace pliant::matrix {

// Takes no lock, which a fork could leave held: threads that race each make the code, and one copy is kept.
StripFunction Backend::fill(CachedStrip& entry, TileKind kind) const {
  StripCode code = make_strip(kind);
  StripFunction earlier = nullptr;
  if (!entry.function.compare_exchange_strong(earlier, code.function)) return earlier;
  entry.pages = code.pages.release();
  return code.function;
}

}  // namespace pliant::matrix
