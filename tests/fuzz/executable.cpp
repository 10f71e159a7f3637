// The loader and the verifier. The input is the FlatBuffer alone, since no mutation would get past a checksum.
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "serialize/program_codec.h"
#include "tests/fuzz/target.h"
#include "vm/program/disassembler.h"

using namespace pliant;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Nothing is run, so zeros serve as the code and as the weights.
  alignas(kAlignment) static constexpr char kZeros[1 << 16] = {};
  const std::string_view section(kZeros, sizeof(kZeros));

  std::shared_ptr<const Executable> executable;
  if (!accepts([&] { executable = make_executable(decode_program(as_text(data, size), section, {section})); }))
    return 0;
  const Program saved = program_from_bytes(program_to_bytes(executable->program()));
  ensure(disassemble(saved) == disassemble(executable->program()), "a program loads as it was saved");
  return 0;
}
