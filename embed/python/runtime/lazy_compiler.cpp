#include "embed/python/runtime/lazy_compiler.h"

#include "embed/python/runtime/signals.h"
#include "session/progress_bar.h"

namespace pliant::python {
namespace {

const Compiler& imported_compiler() {
  const WithGil locked;
  return *static_cast<const Compiler*>(nb::cast<nb::capsule>(call_compiling("compiler", nb::tuple())).data());
}

class LazyCompiler final : public Compiler {
 public:
  Declarations declarations(const SourceModel& model) const override { return imported_compiler().declarations(model); }

  Program compile(const SourceModel& model, const CompileOptions& options,
                  const ProgressCallback& progress) const override {
    return imported_compiler().compile(model, options, progress);
  }

  Program with_machine_code(Program program, std::span<const pliant::Target> targets,
                            const ProgressCallback& progress) const override {
    return imported_compiler().with_machine_code(std::move(program), targets, progress);
  }
};

constinit const LazyCompiler kLazyCompiler;

}  // namespace

nb::object call_compiling(const char* function, const nb::tuple& arguments) {
  const nb::object module = checked(or_sleep([] { return PyImport_ImportModule("pliant._compiling"); }));
  const nb::object callable = module.attr(function);
  return checked(or_sleep([&] { return PyObject_CallObject(callable.ptr(), arguments.ptr()); }));
}

const Compiler& lazy_compiler() { return kLazyCompiler; }

void show_progress(const Progress& progress) {
  if (!progress.is_over) handle_signals();
  const std::optional<std::string> bar = progress_bar(progress);
  if (!bar) return;
  const WithGil locked;
  call_compiling("show_progress", nb::make_tuple(to_str(*bar), to_str(redrawing(*bar))));
}

}  // namespace pliant::python
