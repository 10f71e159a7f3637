#pragma once

#include <memory>

#include "frontends/torch/files/archive.h"
#include "frontends/torch/files/pickle.h"
#include "frontends/torch/python/syntax.h"

namespace pliant::torch_import {

// One file under code/, with its record of where each part of it came from.
class CodeFile {
 public:
  CodeFile(const Archive& archive, const std::string& name);

  const SourceFile& source() const { return source_; }
  // As in files/user_line.h, for the code at `offset`.
  const std::string& user_line_at(size_t offset) const;

 private:
  std::string line_of(const Pickled& range) const;

  SourceFile source_;
  std::unique_ptr<Pickle> debug_;
  std::map<size_t, const Pickled*> ranges_;
  mutable std::map<const Pickled*, std::string> lines_{{nullptr, ""}};
};

struct ScriptFunction {
  const FunctionDefinition* definition = nullptr;
  const CodeFile* file = nullptr;

  explicit operator bool() const { return definition != nullptr; }
};

// A TorchScript file's classes and functions, by names such as "__torch__.model.Net". What is not there is null.
class Code {
 public:
  explicit Code(const Archive& archive);

  const std::map<std::string, CodeFile, std::less<>>& files() const { return files_; }
  const ClassDefinition* find_class(std::string_view path) const;
  ScriptFunction find_function(std::string_view path) const;
  ScriptFunction find_method(std::string_view class_path, std::string_view name) const;

 private:
  const CodeFile* file_of(std::string_view path) const;

  std::map<std::string, CodeFile, std::less<>> files_;
};

// "add" for "torch.add" and "ops.aten.add", "torchvision::nms" for "ops.torchvision.nms", and nothing for a function.
std::string operator_called(std::string_view path);

}  // namespace pliant::torch_import
