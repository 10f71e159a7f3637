#pragma once

#include "compiler/explain/symbols.h"
#include "compiler/ir/notes.h"

namespace pliant {

// The source nodes through which `size` reached the value of a note, as a size or as an element of a shape.
std::vector<Explanation::Step> chain_of(const Module& module, const SourceNotes& notes, Symbols& symbols, size_t note,
                                        const Dim& size);

}  // namespace pliant
