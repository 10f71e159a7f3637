#include <dlfcn.h>
#include <fmt/ranges.h>

#include <ranges>

#include "embed/compiler/driver.h"
#include "serialize/files.h"
#include "server/serve.h"
#include "tools/model_arguments.h"

namespace pliant::tools {
namespace {

using ArgumentsByName = std::map<std::string, ModelArguments>;

// The model that an option's value is for, and the rest of the value. In order, a longer name comes after its prefix.
std::pair<ModelArguments&, std::string> addressee(ArgumentsByName& models, const std::string& value,
                                                  std::string_view option) {
  for (auto model = models.rbegin(); model != models.rend(); ++model)
    if (value.starts_with(model->first + ':')) return {model->second, value.substr(model->first.size() + 1)};
  if (models.size() == 1) return {models.begin()->second, value};
  throw Error(ErrorCode::usage, "{} {}: with several models, expected it to start with one of {}:", option, value,
              fmt::join(std::views::keys(models), ":, "));
}

// FILE, or NAME=FILE. A file whose own name has an equals sign is the former.
std::pair<std::string, std::string> name_and_path(const std::string& argument) {
  std::error_code absent;
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || argument.find('/') < equals || std::filesystem::exists(argument, absent))
    return {std::filesystem::path(argument).stem(), argument};
  if (equals == 0) throw Error(ErrorCode::usage, "expected NAME=FILE, found {:?}", argument);
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

// The path of each model, by its name. Those of a folder are known here only so that options can name them.
std::map<std::string, std::string> fill_in(server::Catalog& catalog, const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> paths;
  const auto add = [&](const std::string& name, const std::string& path) {
    if (const auto [other, is_new] = paths.try_emplace(name, path); !is_new)
      throw Error(ErrorCode::usage, "{} and {} would both be served as {:?}; NAME=FILE gives another name",
                  other->second, path, name);
  };
  std::error_code absent;
  for (const std::string& argument : arguments) {
    if (!std::filesystem::is_directory(argument, absent)) {
      const auto [name, path] = name_and_path(argument);
      add(name, path);
      catalog.files[name] = path;
      continue;
    }
    if (catalog.folder)
      throw Error(ErrorCode::usage, "expected one folder of models, found {} and {}", catalog.folder->string(),
                  argument);
    catalog.folder = argument;
    for (const std::string& name : names_in_folder(argument, ""))
      if (!name.starts_with('.') && std::filesystem::is_directory(*catalog.folder / name, absent))
        add(name, *catalog.folder / name);
  }
  return paths;
}

decltype(&server::pliant_serve) load_server() {
  const auto prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  void* module = dlopen((prefix / "lib/libpliant_server.so").c_str(), RTLD_LAZY);
  void* entry = module ? dlsym(module, "pliant_serve") : nullptr;
  if (!entry) throw Error(ErrorCode::file, "cannot load the server: {}", dlerror());
  return reinterpret_cast<decltype(&server::pliant_serve)>(entry);
}

}  // namespace

void serve_command(const std::vector<std::string>& paths, const ModelArguments& shared,
                   const server::Options& options) {
  ModelArguments common = shared;
  common.shapes.clear();
  common.states.clear();
  common.left_out.clear();
  server::Catalog catalog{.compiler = linked_compiler(), .other_options = session_options(common)};
  ArgumentsByName models;
  for (const auto& [name, path] : fill_in(catalog, paths)) models[name] = common;
  if (options.allows_model_control && !catalog.folder)
    throw Error(ErrorCode::usage, "--model-control needs a folder of models, but only files were given");
  if (models.empty() && !options.allows_model_control)
    throw Error(ErrorCode::file, "{}: expected models as NAME/VERSION/model.onnx, found none", paths.front());

  for (const std::string& value : shared.shapes) {
    auto [model, shape] = addressee(models, value, "--shape");
    model.shapes.push_back(shape);
  }
  for (const std::string& value : shared.states) {
    auto [model, pair] = addressee(models, value, "--state");
    model.states.push_back(pair);
  }
  for (const std::string& value : shared.left_out) {
    auto [model, layer] = addressee(models, value, "--leave-out");
    model.left_out.push_back(layer);
  }
  for (const auto& [name, model] : models) catalog.options[name] = session_options(model);
  load_server()(options, catalog);
}

}  // namespace pliant::tools
