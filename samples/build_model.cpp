// Builds a model from C++: the power of a matrix by repeated squaring, as a recursive function, which reports each
// step to a host function. Link with -lpliant_compiler.
//
//   ./dev exec build_model 20     prints the 20th Fibonacci number
#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "compiler/builder/functions.h"
#include "compiler/compile.h"
#include "compiler/ir/verify.h"
#include "compiler/operators/matmul.h"
#include "ops/bind.h"
#include "vm/run/context.h"

using namespace pliant;

namespace {

void build(Module& module) {
  const Port matrix{.name = "matrix", .dtype = DType::f64, .shape = {{{.name = "n"}, {.name = "n"}}}};
  const Port exponent{.name = "exponent", .dtype = DType::i64, .shape = std::vector<Extent>()};
  IrFunction& power = declare_function(module, "power", std::array{matrix, exponent}, std::array{matrix});
  const IrFunction& report = declare_import(module, "report", std::array{exponent}, {});

  define_function(module, power, [&](Builder& b, const Values& inputs) {
    const Value x = inputs[0];
    const Dim k = b.element(inputs[1]);
    b.require(less_equal(1, k), "expected an exponent of 1 or more, found {}", {k});
    b.call(report, {inputs[1]});
    const auto by_halves = [&] {
      const Value half = b.call(power, {x, b.scalar(floor_div(k, 2))})[0];
      const Value square = matmul(b, half, half);
      return b.branch(
          equal(mod(k, 2), 0), [&] { return Values{square}; }, [&] { return Values{matmul(b, square, x)}; });
    };
    return b.branch(equal(k, 1), [&] { return Values{x}; }, by_halves);
  });
  verify(module);
}

std::vector<Datum> print_exponent(const Import& /*import*/, std::span<const Datum> arguments) {
  fmt::print("exponent {}\n", std::get<Tensor>(arguments[0]).elements<int64_t>()[0]);
  return {};
}

}  // namespace

int main(int argc, char** argv) try {
  Module module;
  build(module);
  Context context(
      make_executable(compile(module, std::array{active_target()}), active_target(), {{"report", print_exponent}}));

  const int64_t k = argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 20;
  const std::vector<Datum> inputs{Tensor::of<double>(DType::f64, {2, 2}, {1, 1, 1, 0}),
                                  Tensor::of<int64_t>(DType::i64, {}, {k})};
  const std::vector<Datum> outputs = context.run(inputs);
  fmt::print("Fibonacci number {} is {}\n", k, std::get<Tensor>(outputs[0]).elements<double>()[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
