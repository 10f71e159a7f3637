#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace pliant::torch_import {

// What a pickle asks for, as data. Nothing is called: a call is only recorded.
struct Pickled {
  enum class Kind : uint8_t {
    none,
    boolean,
    integer,
    real,
    text,
    tuple,
    list,
    dict,        // `items` are keys and values in turn.
    global,      // `text` is "module.name".
    call,        // Of the global `text`, on `items`.
    instance,    // Of the class `text`. Its state, if it has one, is its only item.
    persistent,  // `items` identify something that is kept outside the pickle.
  };

  Kind kind = Kind::none;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<const Pickled*> items;  // They may be shared, or form a cycle.

  // These throw a file error if it is something else.
  const Pickled& as(Kind expected) const;
  const Pickled& operator[](size_t position) const;
  std::vector<int64_t> integers() const;
};

// Reads the opcodes and the globals that TorchScript writes, and refuses any other.
class Pickle {
 public:
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& objects() const { return objects_; }  // In the order that they were read.

 private:
  std::deque<Pickled> objects_;
  const Pickled* root_;
};

}  // namespace pliant::torch_import
