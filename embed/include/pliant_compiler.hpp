// pliant_compiler.h for C++17. That header says what each call does.
#ifndef PLIANT_COMPILER_HPP_
#define PLIANT_COMPILER_HPP_

#include <pliant_compiler.h>

#include <pliant.hpp>

namespace pliant {
inline namespace api {

// A fixed size, a name, or with -1 neither.
struct Size : pliant_size {
  template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, bool> = true>
  Size(Integer fixed) : pliant_size{static_cast<int64_t>(fixed), nullptr} {}
  Size(const char* free) : pliant_size{-1, free} {}
};

// Holds options, and compiles any number of models with them.
class Compiler {
 public:
  // Returning false stops the compile, and so does throwing.
  using Progress = std::function<bool(std::string_view stage, size_t done, size_t total)>;

  explicit Compiler(uint32_t flags = 0)
      : handle_(detail::make(pliant_compile_options_free, pliant_compile_options_create, flags)) {}

  void set_shape(const std::string& input, const std::vector<Size>& shape, std::optional<DLDataType> dtype = {}) {
    const std::vector<pliant_size> sizes(shape.begin(), shape.end());
    detail::check(pliant_compile_options_set_shape(handle_.get(), input.c_str(), dtype ? &*dtype : nullptr,
                                                   static_cast<int32_t>(sizes.size()), sizes.data()));
  }
  void add_state(const std::string& output, const std::string& input) {
    detail::check(pliant_compile_options_add_state(handle_.get(), output.c_str(), input.c_str()));
  }
  void set_weights(const char* format) { detail::check(pliant_compile_options_set_weights(handle_.get(), format)); }
  void leave_out(const std::string& layer) {
    detail::check(pliant_compile_options_leave_out(handle_.get(), layer.c_str()));
  }
  void add_export(const std::string& function) {
    detail::check(pliant_compile_options_add_export(handle_.get(), function.c_str()));
  }
  void add_library(const std::string& path, const char* name = nullptr) {
    detail::check(pliant_compile_options_add_library(handle_.get(), path.c_str(), name));
  }
  void set_progress(Progress progress) {
    auto kept = std::make_unique<Progress>(std::move(progress));
    detail::check(pliant_compile_options_set_progress(handle_.get(), *kept ? report : nullptr, kept.get()));
    progress_ = std::move(kept);
  }

  Model compile(const std::string& path, const Linker& linker = {}, const char* entry = nullptr) const {
    return linker.with_functions(detail::make(pliant_model_free, pliant_linker_compile, linker.handle_.get(),
                                              path.c_str(), entry, handle_.get()));
  }
  Model compile_bytes(std::string_view bytes, const Linker& linker = {}, const char* entry = nullptr) const {
    return linker.with_functions(detail::make(pliant_model_free, pliant_linker_compile_bytes, linker.handle_.get(),
                                              bytes.data(), bytes.size(), entry, handle_.get()));
  }
  void compile_to_file(const std::string& path, const std::string& output) const {
    detail::check(pliant_compile_to_file(path.c_str(), handle_.get(), output.c_str()));
  }

 private:
  static bool report(const char* stage, size_t done, size_t total, void* progress) {
    try {
      return (*static_cast<Progress*>(progress))(stage, done, total);
    } catch (...) {
      return false;
    }
  }

  detail::Owned<pliant_compile_options> handle_;
  std::unique_ptr<Progress> progress_;
};

}  // namespace api
}  // namespace pliant

#endif  // PLIANT_COMPILER_HPP_
