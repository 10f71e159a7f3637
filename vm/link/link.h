#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vm/program/program.h"

// Joining separately compiled programs. docs/modules.md has the rules.
namespace pliant {

struct Library {
  std::string name;  // Its model is exported under this name too.
  Program program;
};

// Binds the imports of `program` to what the libraries export, and theirs to each other's and the program's exports.
// Libraries that nothing calls are left out, weights are shared, and imports that nothing exports stay unbound.
// Throws if a signature cannot fit, or if a name is exported twice.
Program link(Program program, std::span<const Library> libraries);

// The function that `link` would bind an import of this name to, or null.
const Function* find_export(std::span<const Library> libraries, std::string_view name);

// The program with its exported function `name` as the model.
Program with_entry(Program program, std::string_view name);

// The positions of `wanted` among `names`; if it has none, those of the names that differ from it only by a domain,
// as "Scale" does from "com.example.Scale".
std::vector<size_t> find_names(std::string_view wanted, std::span<const std::string_view> names);

// As in "cell(x: f32[n, 4]) -> (y: f32[n])".
std::string describe_export(const Function& function);
std::string describe_import(const Import& import);

}  // namespace pliant
