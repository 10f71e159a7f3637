#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "serialize/executable_file.h"
#include "tests/serialize/scratch.h"
#include "tests/session/counting_compiler.h"

// tests/python/test_cache.py has what users can see for themselves.
namespace pliant {
namespace {

namespace fs = std::filesystem;

class CacheTest : public ScratchTest {
 protected:
  std::optional<Cache> open_cache(int64_t limit = int64_t{1} << 30) const {
    return Cache::open({folder_ / "cache", limit});
  }
  std::string compiled_bytes(const fs::path& path) const {
    return CachedSource(ModelSource(path), compiler_, open_cache()).compile({}, {}).metadata.at("bytes");
  }

  CountingCompiler compiler_;
};

std::string numbered_key(size_t number) { return fmt::format("{:032x}", number); }

TEST_F(CacheTest, AWriteThatKeepsTheSizeAndTheTimeDuringACompileSpoilsNoEntry) {
  const fs::path path = write("model.onnx", "first");
  const fs::file_time_type time = fs::last_write_time(path);
  compiler_.before_reading = [&] { fs::last_write_time(write("model.onnx", "other"), time); };
  EXPECT_EQ(compiled_bytes(path), "other");
  compiler_.before_reading = nullptr;
  EXPECT_EQ(compiled_bytes(write("model.onnx", "first")), "first");
}

TEST_F(CacheTest, EntriesPastTheLimitOnTheirNumberGoOldestFirst) {
  const Cache cache = *open_cache();
  for (size_t i = 0; i < Cache::kMaxEntries; ++i) {
    const fs::path path = write(("cache/" + numbered_key(i) + ".entry").c_str(), "");
    const timespec times[2] = {{.tv_sec = static_cast<time_t>(i)}, {.tv_nsec = UTIME_OMIT}};
    ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
  }
  cache.store(numbered_key(Cache::kMaxEntries), {.functions = {{}}});
  EXPECT_EQ(cache_entries(PrivateFolder(folder_ / "cache")).size(), Cache::kMaxEntries);
  EXPECT_FALSE(fs::exists(folder_ / "cache" / (numbered_key(0) + ".entry")));
  EXPECT_TRUE(cache.find(numbered_key(Cache::kMaxEntries)));
}

TEST_F(CacheTest, ALackOfDescriptorsSparesTheSecret) {
  const Blob model(copy_bytes("model"));
  const std::string key = open_cache()->key_of(model);
  const int next = dup(STDERR_FILENO);
  close(next);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit only_the_folder{static_cast<rlim_t>(next) + 1, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &only_the_folder), 0);
  const bool opens = open_cache().has_value();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_FALSE(opens);
  EXPECT_EQ(open_cache()->key_of(model), key);
}

TEST_F(CacheTest, TwoFoldersGiveOneModelDifferentKeys) {
  const Blob model(copy_bytes("model"));
  EXPECT_EQ(open_cache()->key_of(model), open_cache()->key_of(model));
  EXPECT_NE(open_cache()->key_of(model), Cache::open({folder_ / "other"})->key_of(model));
}

TEST_F(CacheTest, AFileIsKnownByItsMagicWhateverItsName) {
  EXPECT_TRUE(ModelSource(write("a.onnx", program_to_bytes({}))).is_executable());
  EXPECT_FALSE(ModelSource(write("b.onnx", "\x08\x08")).is_executable());
  EXPECT_THAT([&] { ModelSource(write("c.onnx", "<html>")); }, ThrowsFileError("c.onnx: this is an HTML page"));
}

}  // namespace
}  // namespace pliant
