#include "tests/embed/models.h"

#include "serialize/dlpack.h"
#include "serialize/executable_file.h"
#include "tests/vm/programs.h"

namespace example {
namespace {

using namespace pliant;

Port vector_port(const char* name) { return {.name = name, .shape = {{{.name = "n"}}}}; }

Port renamed(Port port, const char* name) {
  port.name = name;
  return port;
}

std::vector<Step> sum_steps() {
  using enum Operation;
  constexpr DType i64 = DType::i64, f32 = DType::f32;
  return {{argument, i64, {}, 0},  {argument, i64, {}, 1}, {argument, i64, {}, 2}, {constant, i64},
          {load, f32, {2, 3}},     {range_loop, i64},      {load, f32, {1, 5}},    {add, f32, {6, 4}},
          {store, f32, {0, 5, 7}}, {end_loop, i64}};
}

std::string with_code(const Lines& code) {
  const Port step{.name = "step", .shape = {{{.size = 1}}}, .default_value = 0};
  return program_to_bytes({.functions = {{.inputs = {vector_port("x"), step},
                                          .outputs = {vector_port("sum"), vector_port("before")},
                                          .register_count = 4,
                                          .object_count = 3,
                                          .code = words_of(code)}},
                           .kernels = {{.argument_count = 3, .description = {sum_steps()}}},
                           .constants = {Tensor::of<float>(DType::f32, {1}, {10})},
                           .sites = {{}},
                           .metadata = {{"author", "Ada"}}});
}

}  // namespace

std::string add_step() {
  using enum Opcode;
  return with_code({{dim, 0, 0, 0},
                    {alloc, 2, DType::f32, 1, 0},
                    {data, 1, 2},
                    {data, 2, 0},
                    {data, 3, 1},
                    {kernel, 0, 0, 0, 0, 3, 1, 2, 3},
                    {ret, 2, 2, 0}});
}

std::string endless() { return with_code({{Opcode::jump, 0}}); }

std::string unverifiable() { return with_code({{Opcode::ret, 2, 99, 0}}); }

std::string identity(DLDataType dtype, bool is_optional) {
  const Port x{.name = "x", .dtype = *from_dlpack(dtype), .is_optional = is_optional};
  const Port y = renamed(x, "y");
  return program_to_bytes(
      {.functions = {{.inputs = {x}, .outputs = {y}, .object_count = 1, .code = words_of({{Opcode::ret, 1, 0}})}}});
}

std::string append(DLDataType dtype) {
  using enum Opcode;
  const Port x{.name = "x", .dtype = *from_dlpack(dtype)}, items{.name = "list", .dtype = x.dtype, .is_sequence = true};
  const Lines code = {{share, 2, 0}, {list_size, 0, 0}, {list_insert, 2, 0, 1}, {ret, 2, 2, 0}};
  return program_to_bytes({.functions = {{.inputs = {items, x},
                                          .outputs = {renamed(items, "longer"), renamed(items, "before")},
                                          .register_count = 1,
                                          .object_count = 3,
                                          .code = words_of(code)}}});
}

std::string calls_host() {
  const Port x = vector_port("x"), y = vector_port("y");
  const Lines code = {{Opcode::call_import, 0, 0, 1, 0, 1, 1}, {Opcode::ret, 1, 1}};
  return program_to_bytes({.functions = {{.inputs = {x}, .outputs = {y}, .object_count = 2, .code = words_of(code)}},
                           .sites = {{}},
                           .imports = {{.name = "example.Change", .inputs = {x}, .outputs = {y}}}});
}

std::string relay(DLDataType dtype, bool is_sequence) {
  const Port x{.name = "x", .dtype = *from_dlpack(dtype), .is_sequence = is_sequence, .is_optional = true};
  const Port label{.name = "label", .dtype = DType::string}, y = renamed(x, "y");
  const Lines code = {{Opcode::call_import, 0, 0, 2, 0, 1, 1, 2}, {Opcode::ret, 1, 2}};
  return program_to_bytes(
      {.functions = {{.inputs = {x, label}, .outputs = {y}, .object_count = 3, .code = words_of(code)}},
       .sites = {{}},
       .imports = {{.name = "example.Relay", .inputs = {x, label}, .outputs = {y}, .attribute_count = 1}}});
}

}  // namespace example
