#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "serialize/descriptor.h"

namespace pliant {

// Where the processes of one user find each other's files in memory: a folder of links to /proc/PID/fd/N. A link keeps
// no memory alive, and one whose process has gone is removed by the next that looks. Whatever fails here only means
// that nothing is found, or nothing offered.
class CopyRegistry {
 public:
  // For the files that were given `name` by memfd_create. It has no dot.
  explicit CopyRegistry(std::string name);

  // Those that are on offer, each once, and open for reading.
  std::vector<Descriptor> open_offers() const;
  // Keeps `file` open and on offer for as long as the result lives.
  std::shared_ptr<const void> offer(Descriptor file) const;

 private:
  std::string name_;
  std::filesystem::path folder_;  // Empty if there is none that only this user can enter.
};

}  // namespace pliant
