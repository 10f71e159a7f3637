#pragma once

#include "session/cache/cache.h"
#include "session/interface/compiler.h"
#include "session/source/model_source.h"

namespace pliant {

// Puts questions about one source model to the cache, and to the compiler only where the cache has no answer. One
// thread at a time may use it. Errors name the model.
class CachedSource {
 public:
  CachedSource(ModelSource source, const Compiler& compiler, std::optional<Cache> cache)
      : source_(std::move(source)), compiler_(compiler), cache_(std::move(cache)) {}

  const ModelSource& source() const { return source_; }
  const Declarations& declarations();
  Program compile(const CompileOptions& options, const ProgressCallback& progress);

  // From now on, nothing that happens to the model's files changes it.
  void hold();

 private:
  std::span<const std::string> external_locations();
  // Both give nothing if there is no cache, or a file cannot be read. The compiler then reports that, if it matters.
  std::optional<std::string> hash_content() const;
  std::optional<std::string> hash_external_data();
  const std::optional<std::string>& content_hash();
  std::string key_of(std::string_view question);

  ModelSource source_;
  const Compiler& compiler_;
  std::optional<Cache> cache_;
  std::optional<std::string> content_hash_;
  std::optional<Declarations> declarations_;
};

}  // namespace pliant
