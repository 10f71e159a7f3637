#include "session/cache/cached_source.h"

#include "session/cache/build_id.h"
#include "session/cache/entries.h"
#include "session/cache/key.h"

// A file is hashed again before an answer is stored. A write between the first hash and the compile could otherwise
// put one model's code under another's key: the time of modification is too coarse to rule that out.
namespace pliant {

const Declarations& CachedSource::declarations() {
  if (declarations_) return *declarations_;
  const std::string key = content_hash() ? key_of("declarations") : "";
  if (!key.empty())
    if (std::optional<Program> entry = cache_->find(key))
      return declarations_.emplace(declarations_in(std::move(*entry)));
  declarations_ = source_.naming([&] { return compiler_.declarations(source_.model()); });
  if (!key.empty() && hash_content() == content_hash_) cache_->store(key, as_entry(*declarations_));
  return *declarations_;
}

Program CachedSource::compile(const CompileOptions& options, const ProgressCallback& progress) {
  const std::optional<std::string> external = content_hash() ? hash_external_data() : std::nullopt;
  return source_.naming([&] {
    if (!external) return compiler_.compile(source_.model(), options, progress);
    const std::string key = key_of(fmt::format("compile\n{}\n{}", *external, key_text(options)));
    std::optional<Program> entry = cache_->find(key);
    if (entry) return compiled_in(std::move(*entry));
    try {
      entry = compiler_.compile(source_.model(), options, progress);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unknown_rank) throw;
      entry = as_entry(error);
    }
    if (hash_content() == content_hash_ && hash_external_data() == external) cache_->store(key, *entry);
    return compiled_in(std::move(*entry));
  });
}

void CachedSource::hold() {
  // A large file waits on disk, since it is seldom needed again, and copying it into memory is much of a warm start.
  constexpr size_t kSmallestOnDisk = 4 << 20;
  const Blob& content = source_.model().content;
  const bool goes_on_disk = content.is_file() && content.size() >= kSmallestOnDisk && content_hash();
  source_ = source_.held(external_locations(), goes_on_disk ? cache_->copy_of(content, *content_hash_) : std::nullopt);
}

std::span<const std::string> CachedSource::external_locations() {
  if (source_.model().kind != SourceKind::onnx) return {};
  return declarations().external_locations;
}

std::optional<std::string> CachedSource::hash_content() const try {
  if (!cache_) return std::nullopt;
  return cache_->key_of(source_.model().content);
} catch (const Error&) {
  return std::nullopt;
}

std::optional<std::string> CachedSource::hash_external_data() {
  const std::span<const std::string> locations = external_locations();
  std::string hashes;
  try {
    for (const std::string& location : locations) hashes += cache_->key_of(source_.model().external_data(location));
  } catch (const Error&) {
    return std::nullopt;
  }
  return hashes;
}

const std::optional<std::string>& CachedSource::content_hash() {
  if (!content_hash_) content_hash_ = hash_content();
  return content_hash_;
}

std::string CachedSource::key_of(std::string_view question) {
  const std::string text =
      fmt::format("{} {} {}\n{}", build_id(), static_cast<int>(source_.model().kind), *content_hash_, question);
  return cache_->key_of(Blob(SharedBytes{text}));
}

}  // namespace pliant
