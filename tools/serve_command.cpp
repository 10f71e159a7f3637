#include <fmt/ranges.h>

#include <ranges>

#include "embed/compiler/driver.h"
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

}  // namespace

void serve_command(const std::vector<std::string>& paths, const ModelArguments& shared,
                   const server::Options& options) {
  ArgumentsByName models;
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).stem();
    const auto [model, is_new] = models.try_emplace(name, shared);
    if (!is_new)
      throw Error(ErrorCode::usage, "{} and {} would both be served as {:?}", model->second.path, path, name);
    model->second.path = path;
    model->second.shapes.clear();
    model->second.states.clear();
    model->second.left_out.clear();
  }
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
  server::Catalog catalog{linked_compiler()};
  for (const auto& [name, model] : models) catalog.models[name] = {model.path, session_options(model)};
  server::serve(options, catalog);
}

}  // namespace pliant::tools
