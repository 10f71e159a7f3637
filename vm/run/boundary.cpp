#include "vm/run/boundary.h"

#include <exception>
#include <utility>

#include "vm/core/error.h"

namespace pliant {
namespace {

// Changes each tensor of `value` that `port` says to hold strings.
template <typename Change>
void for_each_of_strings(const Port& port, Datum& value, Change change) {
  if (port.dtype != DType::string && port.key_dtype != DType::string) return;
  DType dtype = port.key_dtype.value_or(port.dtype);
  for_each_tensor(value, [&](Tensor& tensor) {
    if (std::exchange(dtype, port.dtype) == DType::string) change(tensor);
  });
}

}  // namespace

Boundary::Boundary(const Executable& executable, Memory& memory) : executable_(executable), memory_(memory) {
  tables_.emplace_back(executable.program().strings, &memory);
  for (const std::vector<std::string>& strings : executable.program().linked_strings)
    tables_.emplace_back(strings, &memory);
}

void Boundary::reset() {
  for (StringTable& table : tables_) table.forget_added();
}

void Boundary::enter(uint32_t function, std::span<Datum> arguments, bool lends_caches) {
  const Function& callee = executable_.program().functions[function];
  for (size_t i = 0; i < callee.inputs.size(); ++i) {
    const Port& port = callee.inputs[i];
    if (!port.default_value || !std::holds_alternative<None>(arguments[i])) continue;
    const Tensor& value = executable_.program().constants[*port.default_value];
    arguments[i] = port.dtype == DType::string ? strings_of(callee).to_strings(value) : value;
  }
  for (const StatePair& pair : callee.states)
    if (pair.cache && !lends_caches && !std::holds_alternative<None>(arguments[pair.cache->buffer]))
      throw Error(ErrorCode::input, "input {:?} would be written to, so only a stream may give it",
                  callee.inputs[pair.cache->buffer].name);
  executable_.input_checker(function).check(arguments);
  take_in(callee, callee.inputs, arguments);
}

void Boundary::take_in(const Function& function, std::span<const Port> ports, std::span<Datum> values) {
  for (size_t i = 0; i < ports.size(); ++i)
    for_each_of_strings(ports[i], values[i], [&](Tensor& tensor) { tensor = strings_of(function).to_handles(tensor); });
}

void Boundary::leave(const Function& function, std::span<const Port> ports, std::span<Datum> values) {
  Memory::Claim copies(memory_);  // One string may have any number of handles.
  for (size_t i = 0; i < ports.size(); ++i) {
    for_each_of_strings(ports[i], values[i], [&](Tensor& tensor) {
      const StringTable& strings = strings_of(function);
      ensure(tensor.dtype() == DType::i64, "strings are held as handles");
      for (const int64_t handle : tensor.elements<int64_t>())
        copies.add(std::ssize(strings.text(handle)) + int64_t{sizeof(std::string)});
      tensor = strings.to_strings(tensor);
    });
  }
}

void Boundary::receive(const Function& caller, const Import& import, std::span<Datum> results) {
  if (results.size() != import.outputs.size())
    throw Error(ErrorCode::run, "expected {} result(s), found {}", import.outputs.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = import.outputs[i];
    if (const std::string problem = mismatch(port, results[i]); !problem.empty())
      throw Error(ErrorCode::run, "result {}: expected {}, found {}: {}", i, describe_type(port), describe(results[i]),
                  problem);
  }
  take_in(caller, import.outputs, results);
}

std::vector<Datum> Boundary::call_host(uint32_t import, std::span<const Datum> arguments,
                                       std::string_view source) const {
  const Import& called = executable_.program().imports[import];
  std::vector<Datum> results;
  try {
    results = executable_.host_function(import)(called, arguments);
  } catch (const std::exception& error) {
    std::throw_with_nested(Error(ErrorCode::run, "{}: {} failed: {}", source, called.name, error.what()));
  }
  for (Datum& result : results)
    for_each_tensor(result, [](Tensor& tensor) {
      if (!tensor.owner()) tensor = tensor.clone();
    });
  return results;
}

}  // namespace pliant
