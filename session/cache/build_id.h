#pragma once

namespace pliant {

// Differs between any two builds whose compilers could give different code. cmake/BuildId.cmake writes it.
const char* build_id();

}  // namespace pliant
