#include "frontends/torch/script/code.h"

#include <algorithm>

#include "frontends/torch/files/user_line.h"
#include "vm/core/arithmetic.h"
#include "vm/core/error.h"

namespace pliant::torch_import {
namespace {

using PickledKind = Pickled::Kind;

constexpr std::string_view kFolder = "code/", kSuffix = ".py";
constexpr size_t kLongestSource = 1 << 24;

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('.') + 1); }

template <typename Map>
const Map::mapped_type* find_in(const Map& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

// The record is (its format, strings, ((offset, range)...)). Older files have another, and then cite no lines.
CodeFile::CodeFile(const Archive& archive, const std::string& name) : source_(parse_file(archive.description(name))) {
  if (!archive.has(name + ".debug_pkl")) return;
  debug_ = std::make_unique<Pickle>(archive.description(name + ".debug_pkl"));
  const Pickled& root = debug_->root();
  if (root.items.size() != 3 || root[0].text != "FORMAT_WITH_STRING_TABLE") return;
  for (const Pickled* entry : root[2].items) ranges_[(*entry)[0].integer] = &(*entry)[1];
}

const std::string& CodeFile::user_line_at(size_t offset) const {
  const auto after = ranges_.upper_bound(offset);
  const Pickled* range = after == ranges_.begin() ? nullptr : std::prev(after)->second;
  const auto [entry, is_new] = lines_.try_emplace(range);
  if (is_new && range) entry->second = line_of(*range);
  return entry->second;
}

// A range is ((the pieces of a text, its file, its first line), begin, end). Tracing keeps a stack as the text.
std::string CodeFile::line_of(const Pickled& range) const {
  const Pickled &strings = debug_->root()[1], &source = range[0];
  std::string text;
  for (const Pickled* piece : (source[0].kind == PickledKind::call ? source[0][0] : source[0]).items)
    if (text.size() < kLongestSource) text += strings[piece->integer].text;
  if (range[1].integer == 0 && range[2].integer == std::ssize(text))
    if (std::string line = user_line_in_trace(text); !line.empty() || text.find("): ") != text.npos) return line;
  if (source[1].kind != PickledKind::integer) return "";
  const std::string_view before = std::string_view(text).substr(0, range[1].integer);
  return user_line(strings[source[1].integer].text,
                   saturating::add(source[2].integer, std::ranges::count(before, '\n')));
}

Code::Code(const Archive& archive) {
  for (const std::string& name : archive.names_in(kFolder)) {
    if (!name.ends_with(kSuffix)) continue;
    std::string path = name.substr(kFolder.size(), name.size() - kFolder.size() - kSuffix.size());
    std::ranges::replace(path, '/', '.');
    try {
      files_.try_emplace(path, archive, name);
    } catch (const Error& error) {
      throw error.within(name);
    }
  }
}

const CodeFile* Code::file_of(std::string_view path) const { return find_in(files_, path.substr(0, path.rfind('.'))); }

const ClassDefinition* Code::find_class(std::string_view path) const {
  const CodeFile* file = file_of(path);
  return file ? find_in(file->source().classes, last_name(path)) : nullptr;
}

ScriptFunction Code::find_function(std::string_view path) const {
  const CodeFile* file = file_of(path);
  return {file ? find_in(file->source().functions, last_name(path)) : nullptr, file};
}

ScriptFunction Code::find_method(std::string_view class_path, std::string_view name) const {
  const ClassDefinition* definition = find_class(class_path);
  return {definition ? find_in(definition->methods, name) : nullptr, file_of(class_path)};
}

std::string operator_called(std::string_view path) {
  if (path.starts_with("torch.") || path.starts_with("ops.aten.") || path.starts_with("ops.prim."))
    return std::string(last_name(path));
  if (!path.starts_with("ops.")) return "";
  path.remove_prefix(path.find('.') + 1);
  return fmt::format("{}::{}", path.substr(0, path.find('.')), last_name(path));
}

}  // namespace pliant::torch_import
