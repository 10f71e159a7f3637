#pragma once

#include "session/interface/declarations.h"
#include "vm/core/error.h"
#include "vm/program/program.h"

// The compiler's other answers in the form of programs without code, so that the cache has one kind of entry. Only the
// build that wrote an entry ever reads it.
namespace pliant {

Program as_entry(const Declarations& declarations);
Declarations declarations_in(Program entry);

// That a model needs ranks is an answer too: without it, every load of such a model would start the compiler.
Program as_entry(const Error& unknown_rank);
// Throws if the entry holds that answer.
Program compiled_in(Program entry);

}  // namespace pliant
