#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace pliant {

// An instruction is 32-bit words: its opcode, then one word for each field. A list is its length and then its items.
enum class Field : uint8_t {
  none,
  def,  // A register that is written.
  use,  // A register that is read.
  uses,
  new_object,  // An object slot that is written.
  object,
  objects,
  new_objects,
  label,  // The position of an instruction in this function.
  axis,
  dtype,
  block,
  kernel,
  site,
  function,
  imported,
};

// number (permanent), name, effect, fields. The effect names the fields a, b, c, ... in order.
// Integer arithmetic saturates, so it cannot fail, and a size that overflows is refused where memory is asked for.
#define PLIANT_OPCODES(X)                                                                                              \
  X(0, move, "a = b", def, use)                                                                                        \
  X(1, add, "a = b + c", def, use, use)                                                                                \
  X(2, sub, "a = b - c", def, use, use)                                                                                \
  X(3, mul, "a = b * c", def, use, use)                                                                                \
  X(4, mul_add, "a = b * c + d", def, use, use, use)                                                                   \
  X(5, floor_div, "a = floor(b / c), or 0 if c is 0", def, use, use)                                                   \
  X(6, min, "a = min(b, c)", def, use, use)                                                                            \
  X(7, max, "a = max(b, c)", def, use, use)                                                                            \
  X(8, equal, "a = b == c", def, use, use)                                                                             \
  X(9, less_equal, "a = b <= c", def, use, use)                                                                        \
  X(10, select, "a = b ? c : d", def, use, use, use)                                                                   \
  X(11, swap, "a, b = b, a", def, def)                                                                                 \
  X(12, read, "a = the integer or bool of type b at address c", def, dtype, use)                                       \
  X(13, write, "stores c... as integers or bools of type a, from address b on", dtype, use, uses)                      \
  X(14, jump, "go to a", label)                                                                                        \
  X(15, branch, "if a is 0, go to b", use, label)                                                                      \
  X(16, loop, "a += 1; if a < b, go to c", def, use, label)                                                            \
  X(17, check, "if a is 0, fail with site b's message about c...", use, site, uses)                                    \
  X(18, kernel, "kernel a, for site b, over [0, c) at an estimated cost of d, on e...", kernel, site, use, use, uses)  \
  X(19, call, "c... = function a (b...)", function, objects, new_objects)                                              \
  X(20, ret, "return a...", objects)                                                                                   \
  X(21, reserve, "a = the address of block b, now c bytes or more; its content is lost", def, block, use)              \
  X(22, alloc, "a = a new tensor of type b and shape c...", new_object, dtype, uses)                                   \
  X(23, grow, "makes axis b of tensor a at least c long, with room to spare, keeping its elements", object, axis, use) \
  X(24, reshape, "a = the first elements of tensor b, with shape c...", new_object, object, uses)                      \
  X(25, share, "a = b", new_object, object)                                                                            \
  X(26, take, "a = b; b = none", new_object, object)                                                                   \
  X(27, release, "a = none", object)                                                                                   \
  X(28, data, "a = the address of tensor b's elements", def, object)                                                   \
  X(29, dim, "a = the size of tensor b along axis c", def, object, axis)                                               \
  X(30, rank, "a = the rank of tensor b", def, object)                                                                 \
  X(31, shape, "a = the shape of tensor b, as an i64 tensor", new_object, object)                                      \
  X(32, present, "a = b is not none", def, object)                                                                     \
  X(33, list, "a = the sequence of the tensors b...", new_object, objects)                                             \
  X(34, list_size, "a = the length of sequence b", def, object)                                                        \
  X(35, list_get, "a = item c of sequence b", new_object, object, use)                                                 \
  X(36, list_insert, "inserts tensor c into sequence a, before item b", object, use, object)                           \
  X(37, list_erase, "removes item b from sequence a", object, use)                                                     \
  X(38, strings, "a = the address of this function's StringTable", def)                                                \
  X(39, call_import, "d... = import a (c...), for site b; both are checked", imported, site, objects, new_objects)     \
  X(40, kernel_address, "a = the address of kernel b, for another kernel to call", def, kernel)                        \
  X(41, native, "if kernel a has code: does with it, for site b, all that comes before c", kernel, site, label)        \
  X(42, local, "a = b, the address of c bytes that hold nothing yet, and that only a leads to", def, use, use)         \
  X(43, copy, "copies c bytes from address b to address a", use, use, use)

enum class Opcode : uint8_t {
#define X(number, name, ...) name = (number),
  PLIANT_OPCODES(X)
#undef X
};

struct OpcodeInfo {
  Opcode opcode;
  std::string_view name;
  std::string_view effect;
  std::array<Field, 5> fields;
};

inline constexpr auto kOpcodes = [] {
  using enum Field;
  return std::to_array<OpcodeInfo>({
#define X(number, name, effect, ...) {Opcode::name, #name, effect, {__VA_ARGS__}},
      PLIANT_OPCODES(X)
#undef X
  });
}();

constexpr const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }
constexpr bool is_list(Field field) {
  return field == Field::uses || field == Field::objects || field == Field::new_objects;
}

struct Operand {
  Field field = Field::none;
  std::span<const uint32_t> words;  // One, or a list's items.
};

struct Instruction {
  Opcode opcode{};
  std::array<Operand, 5> operands;
  size_t next = 0;
};

// Throws a file error if the words at `position` are not a whole instruction.
Instruction decode(std::span<const uint32_t> code, size_t position);

// Calls `visit` with each instruction's position, and the instruction.
template <typename Visit>
void for_each_instruction(std::span<const uint32_t> code, Visit visit) {
  for (size_t position = 0; position < code.size();) {
    const Instruction instruction = decode(code, position);
    visit(position, instruction);
    position = instruction.next;
  }
}

}  // namespace pliant
