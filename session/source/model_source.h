#pragma once

#include <map>
#include <optional>

#include "session/interface/source_model.h"
#include "vm/core/error.h"

namespace pliant {

// A source model or an executable, from a file or from memory.
class ModelSource {
 public:
  using ExternalBytes = std::map<std::string, SharedBytes>;  // By location.

  // Opens the file. Throws a file error if it is unreadable, empty, a Git LFS pointer or a web page.
  explicit ModelSource(const std::filesystem::path& path);
  // `name` is for errors, and may be empty. Its extension counts as a file's would.
  ModelSource(std::filesystem::path name, SharedBytes bytes, ExternalBytes external_data = {});
  ModelSource(std::filesystem::path name, FrontEnd front_end);

  const std::filesystem::path& name() const { return name_; }
  // Whether it is meant as one, by its magic number or else its extension.
  bool is_executable() const { return is_executable_; }
  const SourceModel& model() const { return model_; }
  // Empty for a file.
  const ExternalBytes& external_bytes() const { return external_bytes_; }

  // The same model in memory, with these files of external data, so that nothing that happens to a file changes it.
  // A file that cannot be opened may never be needed, so its error waits until it is.
  // `private_copy`, if given, is a file that nobody writes to, and holds the model's own bytes in place of memory.
  ModelSource held(std::span<const std::string> external_locations, const std::optional<Blob>& private_copy) const;

  // Does `work`, and puts the model's name before its errors.
  template <typename Work>
  decltype(auto) naming(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      if (name_.empty()) throw;
      throw error.within(name_.string());
    }
  }

 private:
  ModelSource(std::filesystem::path name, Blob content, ExternalBytes external_data);

  void recognize();

  std::filesystem::path name_;
  ExternalBytes external_bytes_;
  SourceModel model_;
  bool is_executable_ = false;
};

}  // namespace pliant
