#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace pliant {

// Finds objects by their hash. Proofs look up millions, so this is one flat array: a search misses the cache once.
template <typename T>
class InternIndex {
 public:
  // Null if none of those with this hash `matches`.
  template <typename Matches>
  const T* find(size_t hash, const Matches& matches) const {
    for (size_t at = start_of(hash); entries_[at].object; at = after(at))
      if (entries_[at].hash == hash && matches(*entries_[at].object)) return entries_[at].object;
    return nullptr;
  }

  void add(size_t hash, const T* object) {
    if (2 * ++count_ > entries_.size())
      for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size())))
        if (entry.object) place(entry);
    place({hash, object});
  }

 private:
  struct Entry {
    size_t hash = 0;
    const T* object = nullptr;
  };

  size_t start_of(size_t hash) const { return (hash ^ (hash >> 32U)) & (entries_.size() - 1); }
  size_t after(size_t at) const { return (at + 1) & (entries_.size() - 1); }

  void place(const Entry& entry) {
    size_t at = start_of(entry.hash);
    while (entries_[at].object) at = after(at);
    entries_[at] = entry;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(64);  // A power of two, and at most half full.
  size_t count_ = 0;
};

}  // namespace pliant
