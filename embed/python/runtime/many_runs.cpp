#include "embed/python/runtime/many_runs.h"

#include <map>

#include "embed/python/runtime/arrays.h"
#include "embed/python/runtime/errors.h"
#include "embed/python/runtime/gil.h"

namespace pliant::python {
namespace {

// KeyboardInterrupt and its like are no item's failure, and end the whole call.
nb::object as_python_failure(const std::exception_ptr& exception) {
  try {
    raise_in_python(exception);
    throw nb::python_error();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return nb::borrow(error.value());
  }
}

}  // namespace

nb::list run_many(size_t count, const RunOptions& options, const std::function<void(size_t, OneOfMany&)>& prepare) {
  std::vector<OneOfMany> runs(count);
  std::map<size_t, nb::object> failures;
  std::map<Runner*, std::vector<Batch::Item*>> batches;
  for (size_t i = 0; i < count; ++i) {
    try {
      prepare(i, runs[i]);
    } catch (const std::exception&) {
      failures[i] = as_python_failure(std::current_exception());
      continue;
    }
    runs[i].item.inputs = runs[i].inputs->values();
    runs[i].item.options = options;
    batches[runs[i].runner.get()].push_back(&runs[i].item);
  }
  {
    const WithoutGil unlocked;
    for (const auto& [runner, items] : batches) Batch::run(*runner, items);
  }
  for (size_t i = 0; i < count; ++i)
    if (runs[i].item.failure()) failures[i] = as_python_failure(runs[i].item.failure());

  // No stream has advanced so far, so an interrupted call has changed none.
  nb::list results;
  for (size_t i = 0; i < count; ++i) {
    Batch::Item& item = runs[i].item;
    results.append(failures.contains(i)
                       ? failures[i]
                       : from_data(item.take_outputs(),
                                   item.stream ? item.stream->outputs() : runs[i].runner->executable()->outputs()));
  }
  if (failures.empty()) return results;
  const nb::object type = nb::module_::import_("pliant._errors").attr("BatchError");
  PyErr_SetObject(type.ptr(), type(results).ptr());
  throw nb::python_error();
}

}  // namespace pliant::python
