#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

// The .pir files beside the tests. They are found at run time, so a new one needs no build.
namespace pliant {

struct TextFile {
  std::string name;
  std::string text;

  friend void PrintTo(const TextFile& file, std::ostream* out) { *out << file.name << ".pir"; }
};

inline std::vector<TextFile> text_files_in(const char* folder) {
  std::vector<TextFile> files;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(PLIANT_TEST_FOLDER) / folder)) {
    if (entry.path().extension() != ".pir") continue;
    std::ostringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    files.push_back({entry.path().stem(), text.str()});
  }
  std::ranges::sort(files, {}, &TextFile::name);
  return files;
}

inline std::string name_of_file(const testing::TestParamInfo<TextFile>& info) { return info.param.name; }

}  // namespace pliant
