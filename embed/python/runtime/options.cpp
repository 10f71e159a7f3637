#include "embed/python/runtime/options.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <cmath>

#include "embed/python/runtime/bound_session.h"
#include "embed/python/runtime/host_function.h"
#include "embed/python/runtime/lazy_compiler.h"
#include "embed/python/runtime/signals.h"
#include "serialize/executable_file.h"
#include "vm/core/error.h"

namespace pliant::python {
namespace {

Extent to_extent(nb::handle size) {
  if (size.is_none()) return {};
  if (nb::isinstance<nb::str>(size)) return {.name = from_str(size)};
  return {.size = nb::cast<int64_t>(size)};
}

DType to_dtype(const std::string& name) {
  for (const DTypeInfo& type : kDTypes)
    if (type.numpy_name == name) return type.dtype;
  throw Error(ErrorCode::usage, "{:?} is not an element type, such as float32, int64 or bool", name);
}

LinkedModel to_linked_model(std::string name, nb::handle model) {
  if (nb::isinstance<BoundSession>(model))
    return {std::move(name), nb::cast<const BoundSession&>(model).session().latest()->executable()->program()};
  if (!nb::isinstance<nb::bytes>(model)) return {std::move(name), nb::cast<std::filesystem::path>(model)};
  const nb::bytes bytes = nb::cast<nb::bytes>(model);
  return {std::move(name), program_from_bytes({bytes.c_str(), bytes.size()})};
}

}  // namespace

SessionOptions to_session_options(nb::handle options) {
  const auto flag = [&](const char* name) { return nb::cast<bool>(options.attr(name)); };
  const auto dict = [&](const char* name) { return nb::cast<nb::dict>(options.attr(name)); };
  SessionOptions result{.optimize = flag("optimize"),
                        .stateful = flag("stateful"),
                        .functions = to_host_functions(dict("functions")),
                        .as_onnx_runtime = flag("as_onnx_runtime"),
                        .check_weights = flag("check_weights"),
                        .use_cache = flag("use_cache"),
                        .progress = show_progress,
                        .context = context_options(nb::cast<std::optional<int>>(options.attr("threads")),
                                                   nb::cast<std::optional<int64_t>>(options.attr("memory_limit")))};
  for (const auto [name, shape] : dict("shapes")) {
    InputShape& given = result.shapes[from_str(name)];
    for (const nb::handle size : shape) given.shape.push_back(to_extent(size));
  }
  for (const auto [name, dtype] : dict("dtypes")) result.shapes[from_str(name)].dtype = to_dtype(from_str(dtype));
  for (const auto [name, size] : dict("fixed_sizes")) result.fixed_sizes[from_str(name)] = nb::cast<int64_t>(size);
  for (const auto [output, input] : dict("state")) result.states.push_back({from_str(output), from_str(input)});
  for (const nb::handle name : options.attr("exports")) result.exports.push_back(from_str(name));
  for (const nb::handle link : options.attr("links"))
    result.links.push_back(to_linked_model(from_str(link[0]), link[1]));
  if (const nb::object entry = options.attr("entry"); !entry.is_none()) result.entry = from_str(entry);
  const nb::object weights = options.attr("weights");
  if (const nb::object format = weights.attr("format"); !format.is_none())
    result.weights.type = weight_type(from_str(format));
  for (const nb::handle name : weights.attr("left_out")) result.weights.left_out.push_back(from_str(name));
  result.weights.is_switchable = nb::cast<bool>(weights.attr("is_switchable"));
  return result;
}

RunOptions run_options(nanobind::handle timeout, nanobind::handle cancel) {
  RunOptions options{.heartbeat = handle_signals};
  if (!cancel.is_none()) {
    if (!nanobind::isinstance<Cancellation>(cancel))
      throw Error(ErrorCode::usage, "cancel must be a pliant.Cancellation, not {}",
                  nanobind::inst_name(cancel).c_str());
    options.cancel = &nanobind::cast<const Cancellation&>(cancel).flag;
  }
  if (!timeout.is_none()) {
    double seconds = 0;
    if (!nanobind::try_cast(timeout, seconds))
      throw Error(ErrorCode::usage, "timeout must be a number of seconds, not {}",
                  nanobind::inst_name(timeout).c_str());
    if (std::isnan(seconds) || seconds < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", seconds);
    options.timeout.emplace(seconds);
  }
  return options;
}

}  // namespace pliant::python
