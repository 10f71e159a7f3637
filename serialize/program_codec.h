#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "serialize/files.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"
#include "vm/program/program.h"

namespace pliant {

// What each number in the `isa` of machine code stands for. Numbers are permanent.
inline constexpr Target kTargetsByNumber[] = {kPortable, x64::kAvx2, x64::kAvx512, aarch64::kNeon};

inline uint64_t round_up(uint64_t size, uint64_t alignment) { return (size + alignment - 1) / alignment * alignment; }

// A part of the file that is written straight from the program's memory. Zeros fill the gaps between its pieces.
struct Section {
  struct Piece {
    uint64_t offset;
    std::string_view bytes;
  };

  std::vector<Piece> pieces;
  uint64_t size = 0;

  // Places `bytes` at the next multiple of kAlignment, and returns that offset.
  uint64_t append(const void* bytes, size_t count) {
    pieces.push_back({round_up(size, kAlignment), {static_cast<const char*>(bytes), count}});
    size = pieces.back().offset + count;
    return pieces.back().offset;
  }
};

struct EncodedProgram {
  std::string flatbuffer;
  Section code;
  Section weights;
};

// The sections point into `program`.
EncodedProgram encode_program(const Program& program);

// Constants borrow `weights`, which is aligned to kAlignment. Throws a file error for anything that a Program
// cannot hold; whether the program makes sense is for Executable to say.
Program decode_program(std::string_view flatbuffer, std::string_view code, const SharedBytes& weights);

}  // namespace pliant
