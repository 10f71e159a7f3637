#include "frontends/torch/files/pickle.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "vm/core/error.h"

namespace pliant::torch_import {
namespace {

using Kind = Pickled::Kind;

constexpr size_t kMaxObjects = size_t{1} << 23;
constexpr size_t kLongestGlobal = 4096;
constexpr size_t kTextBytesPerStep = 16;  // Each further use of a string or a name is copied by whoever reads it.

// The names are those of Python's pickletools.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
};

bool is_known_global(std::string_view name) {
  constexpr std::string_view kKnown[] = {
      "torch._utils._rebuild_tensor_v2",
      "builtins.complex",
      "collections.OrderedDict",
      "torch.device",
      "torch.jit._pickle.restore_type_tag",
      "torch.jit._pickle.build_intlist",
      "torch.jit._pickle.build_doublelist",
      "torch.jit._pickle.build_boollist",
      "torch.jit._pickle.build_tensorlist",
  };
  const bool is_own_class = name.starts_with("__torch__."),
             is_storage = name.starts_with("torch.") && name.ends_with("Storage");
  return is_own_class || is_storage || std::ranges::find(kKnown, name) != std::end(kKnown);
}

class Reader {
 public:
  Reader(std::string_view bytes, std::deque<Pickled>& objects) : rest_(bytes), objects_(objects) {}

  const Pickled* run() {
    for (auto opcode = number<Opcode>(); opcode != Opcode::stop; opcode = number<Opcode>()) {
      if (++steps_ > kMaxObjects)
        throw Error(ErrorCode::limit, "a pickle is past the limit of {} opcodes", kMaxObjects);
      step(opcode);
    }
    return pop();
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto: take(1); return;
      case Opcode::mark: return marks_.push_back(stack_.size());
      case Opcode::none: return push({});
      case Opcode::newtrue:
      case Opcode::newfalse: return push({.kind = Kind::boolean, .integer = opcode == Opcode::newtrue});
      case Opcode::binint: return push({.kind = Kind::integer, .integer = number<int32_t>()});
      case Opcode::binint1: return push({.kind = Kind::integer, .integer = number<uint8_t>()});
      case Opcode::binint2: return push({.kind = Kind::integer, .integer = number<uint16_t>()});
      case Opcode::long1: return push({.kind = Kind::integer, .integer = long_integer()});
      case Opcode::binfloat:
        return push({.kind = Kind::real, .real = std::bit_cast<double>(__builtin_bswap64(number<uint64_t>()))});
      case Opcode::binunicode: return push({.kind = Kind::text, .text = std::string(take(number<uint32_t>()))});
      case Opcode::global: return push_global();
      case Opcode::empty_list: return push({.kind = Kind::list});
      case Opcode::empty_dict: return push({.kind = Kind::dict});
      case Opcode::empty_tuple: return push({.kind = Kind::tuple});
      case Opcode::tuple: return push({.kind = Kind::tuple, .items = pop_many(marked())});
      case Opcode::tuple1: return push({.kind = Kind::tuple, .items = pop_many(1)});
      case Opcode::tuple2: return push({.kind = Kind::tuple, .items = pop_many(2)});
      case Opcode::tuple3: return push({.kind = Kind::tuple, .items = pop_many(3)});
      case Opcode::append: return add_to(Kind::list, 1);
      case Opcode::appends: return add_to(Kind::list, marked());
      case Opcode::setitem: return add_to(Kind::dict, 2);
      case Opcode::setitems: return add_to(Kind::dict, marked());
      case Opcode::build: return add_to(Kind::instance, 1);
      case Opcode::reduce: return push_call(Kind::call);
      case Opcode::newobj: return push_call(Kind::instance);
      case Opcode::binpersid: return push({.kind = Kind::persistent, .items = {pop()}});
      case Opcode::binput: return remember(number<uint8_t>());
      case Opcode::long_binput: return remember(number<uint32_t>());
      case Opcode::binget: return recall(number<uint8_t>());
      case Opcode::long_binget: return recall(number<uint32_t>());
      default:
        throw Error(ErrorCode::file, "the pickle opcode {:#04x} is not one that TorchScript writes",
                    static_cast<int>(opcode));
    }
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) throw Error(ErrorCode::file, "the pickle is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T number() {
    const std::string_view bytes = take(sizeof(T));
    T value;
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  int64_t long_integer() {
    const std::string_view bytes = take(number<uint8_t>());
    if (bytes.size() > sizeof(int64_t)) throw Error(ErrorCode::file, "an integer in the pickle is past 64 bits");
    int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  void push(Pickled object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }

  void push_global() {
    std::string name(take(rest_.substr(0, kLongestGlobal).find('\n')));
    take(1);
    name.append(".").append(take(rest_.substr(0, kLongestGlobal).find('\n')));
    take(1);
    if (name == "torch._utils._rebuild_qtensor")
      throw Error(ErrorCode::unsupported, "quantized tensors are not supported");
    if (!is_known_global(name))
      throw Error(ErrorCode::unsupported, "the pickle names {:?}, which is not among the globals that are read", name);
    push({.kind = Kind::global, .text = std::move(name)});
  }

  void push_call(Kind kind) {
    // An enum's value comes without a tuple around it.
    const Pickled* given = pop();
    std::vector<const Pickled*> arguments = given->kind == Kind::tuple ? given->items : std::vector{given};
    steps_ += arguments.size();
    push({.kind = kind, .text = pop()->as(Kind::global).text, .items = std::move(arguments)});
  }

  Pickled* top() {
    if (stack_.empty()) throw Error(ErrorCode::file, "the pickle takes more from its stack than it put there");
    return stack_.back();
  }

  const Pickled* pop() {
    const Pickled* object = top();
    stack_.pop_back();
    return object;
  }

  std::vector<const Pickled*> pop_many(size_t count) {
    std::vector<const Pickled*> items(count);
    std::generate(items.rbegin(), items.rend(), [&] { return pop(); });
    return items;
  }

  size_t marked() {
    if (marks_.empty() || marks_.back() > stack_.size()) throw Error(ErrorCode::file, "the pickle lacks a mark");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void add_to(Kind kind, size_t count) {
    const std::vector<const Pickled*> items = pop_many(count);
    top()->as(kind);
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void remember(uint32_t key) { memo_[key] = top(); }

  void recall(uint32_t key) {
    if (!memo_.contains(key)) throw Error(ErrorCode::file, "the pickle refers to object {}, which it lacks", key);
    stack_.push_back(memo_[key]);
    steps_ += top()->text.size() / kTextBytesPerStep;
  }

  std::string_view rest_;
  std::deque<Pickled>& objects_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint32_t, Pickled*> memo_;
  size_t steps_ = 0;
};

}  // namespace

const Pickled& Pickled::as(Kind expected) const {
  constexpr std::string_view kNames[] = {"None",   "a bool", "an int",   "a float", "a string",    "a tuple",
                                         "a list", "a dict", "a global", "a call",  "an instance", "a storage"};
  if (kind != expected)
    throw Error(ErrorCode::file, "expected {} in the pickle, found {}", kNames[static_cast<int>(expected)],
                kNames[static_cast<int>(kind)]);
  return *this;
}

const Pickled& Pickled::operator[](size_t position) const {
  if (position >= items.size())
    throw Error(ErrorCode::file, "expected at least {} items in the pickle, found {}", position + 1, items.size());
  return *items[position];
}

std::vector<int64_t> Pickled::integers() const {
  std::vector<int64_t> values(as(Kind::tuple).items.size());
  std::ranges::transform(items, values.begin(), [](const Pickled* item) { return item->as(Kind::integer).integer; });
  return values;
}

Pickle::Pickle(std::string_view bytes) : root_(Reader(bytes, objects_).run()) {}

}  // namespace pliant::torch_import
