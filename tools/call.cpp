#include "tools/call.h"

#include "embed/compiler/driver.h"
#include "frontends/onnx/tensor_file.h"
#include "serialize/files.h"
#include "serialize/npy.h"
#include "serialize/npz.h"
#include "session/maps.h"
#include "session/session.h"
#include "tools/convert.h"
#include "tools/model_arguments.h"
#include "tools/random_inputs.h"
#include "vm/core/error.h"
#include "vm/platform/cpu_count.h"

namespace pliant::tools {
namespace {

// Where NAME=FILE is split. Both may contain '=', so the longest name that the model has decides.
std::optional<size_t> end_of_input_name(std::string_view argument, std::span<const Port> ports) {
  std::optional<size_t> end;
  for (const Port& port : ports)
    if (argument.starts_with(port.name + "=")) end = std::max(end.value_or(0), port.name.size());
  return end;
}

Datum read_input(const std::filesystem::path& path, const Port& port) {
  if (has_extension(path, ".pb")) return read_onnx_datum(path, port).datum;
  if (!has_extension(path, ".npz")) return read_npy(path, port.dtype);
  const auto [name, tensor] = read_npz_array(path, port);
  if (name != port.name) fmt::print("input {} is {:?}, the only array in {}\n", port.name, name, path.string());
  return tensor;
}

// Whether the argument is FILE.npz, rather than NAME=FILE.npz with a name that the model lacks.
bool is_whole_archive(const std::string& argument) {
  std::error_code absent;
  return has_extension(argument, ".npz") &&
         (argument.find('=') == std::string::npos || std::filesystem::exists(argument, absent));
}

std::vector<Datum> read_inputs(std::span<const std::string> arguments, std::span<const Port> ports) {
  std::vector<Datum> values(ports.size());
  const auto set = [&](size_t input, Datum value) {
    if (!std::holds_alternative<None>(values[input]))
      throw Error(ErrorCode::usage, "input \"{}\" is given twice", ports[input].name);
    values[input] = std::move(value);
  };
  for (const std::string& argument : arguments) {
    const std::optional<size_t> known_end = end_of_input_name(argument, ports);
    if (!known_end && is_whole_archive(argument)) {
      const std::vector<NamedTensor> members = read_npz(argument, ports);
      try {
        for (const auto& [name, tensor] : members) set(find_input(ports, name), tensor);
      } catch (const Error& error) {
        throw error.within(argument);
      }
      continue;
    }
    const size_t end = known_end.value_or(argument.find('='));
    if (end == std::string::npos) throw Error(ErrorCode::usage, "-i {}: expected NAME=FILE, or FILE.npz", argument);
    const size_t input = find_input(ports, argument.substr(0, end));
    set(input, read_input(argument.substr(end + 1), ports[input]));
  }
  return values;
}

}  // namespace

Call prepare_call(const CallArguments& arguments) { return prepare_call(arguments, session_options(arguments.model)); }

Call prepare_call(const CallArguments& arguments, SessionOptions options) {
  const Sizes dims = parse_dims(arguments.dims);
  Call call{.threads = arguments.threads.value_or(default_thread_count())};
  if (arguments.timeout) call.limits.timeout.emplace(*arguments.timeout);
  options.context = context_options(call.threads, arguments.memory_limit);

  Session session(ModelSource(arguments.model.path), std::move(options), linked_compiler());
  std::vector<Port> ports = with_maps_apart(session.inputs());
  std::vector<Datum> values = read_inputs(arguments.inputs, ports);
  add_random_inputs(ports, dims, values);
  call.runner = session.select(put_maps_together(session.inputs(), values));
  ports = with_maps_apart(call.runner->executable()->inputs());
  for (size_t i = 0; i < values.size(); ++i) convert_for(ports[i], values[i]);
  call.inputs = put_maps_together(session.inputs(), std::move(values));
  return call;
}

}  // namespace pliant::tools
