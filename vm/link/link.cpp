#include "vm/link/link.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "vm/core/error.h"
#include "vm/link/signature_match.h"
#include "vm/program/opcodes.h"
#include "vm/program/verifier.h"

namespace pliant {
namespace {

struct Export {
  std::string_view name;
  size_t library;
  uint32_t function;
};

std::optional<Export> choose_export(std::span<const Library> libraries, std::string_view wanted,
                                    std::optional<size_t> importer) {
  std::vector<Export> offered;
  for (size_t i = 0; i < libraries.size(); ++i) {
    if (i == importer) continue;
    if (!libraries[i].name.empty()) offered.push_back({libraries[i].name, i, 0});
    const std::vector<Function>& functions = libraries[i].program.functions;
    for (uint32_t number = 0; number < functions.size(); ++number)
      if (!functions[number].exported_as.empty()) offered.push_back({functions[number].exported_as, i, number});
  }
  std::vector<std::string_view> names(offered.size());
  std::ranges::transform(offered, names.begin(), &Export::name);
  std::optional<Export> chosen;
  for (const size_t position : find_names(wanted, names)) {
    const Export& other = offered[position];
    // A library's own name gives way to a function of it that is exported under the same.
    if (chosen && (chosen->library != other.library || chosen->function != 0))
      throw Error(ErrorCode::usage, "the import {:?} could be {:?} of {:?} or {:?} of {:?}", wanted, chosen->name,
                  libraries[chosen->library].name, other.name, libraries[other.library].name);
    chosen = other;
  }
  return chosen;
}

void renumber(std::vector<uint32_t>& code, const std::function<uint32_t(Field, uint32_t)>& number_of) {
  for_each_instruction(code, [&](size_t, const Instruction& instruction) {
    for (const auto& [field, words] : instruction.operands)
      for (const uint32_t& word : words) code[&word - code.data()] = number_of(field, word);
  });
}

template <typename T>
uint32_t append(std::vector<T>& table, std::vector<T> more) {
  const size_t start = table.size();
  std::ranges::move(more, std::back_inserter(table));
  return start;
}

// Appends the library's tables to the program's, and gives the number that its first function now has.
uint32_t merge(Program& program, const Library& library) {
  Program added = library.program;
  for (std::string& source : added.sources) source = fmt::format("{}: {}", library.name, source);
  const uint32_t sources = append(program.sources, std::move(added.sources));
  for (Site& site : added.sites)
    for (uint32_t& source : site.sources) source += sources;
  const uint32_t constants = append(program.constants, std::move(added.constants));
  added.linked_strings.insert(added.linked_strings.begin(), std::move(added.strings));
  const uint32_t string_tables = 1 + append(program.linked_strings, std::move(added.linked_strings));

  const uint32_t functions = program.functions.size();
  for (Import& import : added.imports)
    if (import.function) *import.function += functions;
  const std::map<Field, uint32_t> starts = {{Field::function, functions},
                                            {Field::kernel, append(program.kernels, std::move(added.kernels))},
                                            {Field::site, append(program.sites, std::move(added.sites))},
                                            {Field::imported, append(program.imports, std::move(added.imports))}};
  for (Function& function : added.functions) {
    function.name = fmt::format("{}.{}", library.name, function.name);
    function.exported_as.clear();
    function.string_table += string_tables;
    for (uint32_t& constant : function.addresses) constant += constants;
    for (Port& input : function.inputs)
      if (input.default_value) *input.default_value += constants;
    renumber(function.code,
             [&](Field field, uint32_t word) { return starts.contains(field) ? starts.at(field) + word : word; });
  }
  return append(program.functions, std::move(added.functions));
}

std::string describe_ports(std::span<const Port> ports) {
  std::vector<std::string> texts;
  for (const Port& port : ports) texts.push_back(fmt::format("{}: {}", port.name, describe_type(port)));
  return fmt::format("({})", fmt::join(texts, ", "));
}

}  // namespace

std::vector<size_t> find_names(std::string_view wanted, std::span<const std::string_view> names) {
  const auto qualifies = [](std::string_view whole, std::string_view last) {
    return whole.size() > last.size() && whole.ends_with(last) && whole[whole.size() - last.size() - 1] == '.';
  };
  std::vector<size_t> same, near;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == wanted) same.push_back(i);
    if (qualifies(names[i], wanted) || qualifies(wanted, names[i])) near.push_back(i);
  }
  return same.empty() ? near : same;
}

const Function* find_export(std::span<const Library> libraries, std::string_view name) {
  const std::optional<Export> found = choose_export(libraries, name, std::nullopt);
  return found ? &libraries[found->library].program.functions[found->function] : nullptr;
}

Program link(Program program, std::span<const Library> libraries) {
  if (libraries.empty()) return program;
  std::vector<Library> units{{"", program}};
  units.insert(units.end(), libraries.begin(), libraries.end());
  for (const Library& unit : units) {
    try {
      verify(unit.program);
    } catch (const Error& error) {
      throw unit.name.empty() ? error : error.within(unit.name);
    }
  }

  std::vector<std::optional<uint32_t>> first_functions(units.size());
  first_functions[0] = 0;
  std::vector<size_t> importers(program.imports.size(), 0);
  for (size_t i = 0; i < program.imports.size(); ++i) {
    if (program.imports[i].function) continue;
    const std::optional<Export> found = choose_export(units, program.imports[i].name, importers[i]);
    if (!found) continue;
    const Library& library = units[found->library];
    Function provider = {.inputs = library.program.functions[found->function].inputs,
                         .outputs = library.program.functions[found->function].outputs,
                         .exported_as = std::string(found->name)};
    if (const std::string problem = signature_conflict(program.imports[i], provider); !problem.empty())
      throw Error(ErrorCode::model, "cannot link {:?}: {}\n  imported as {}\n  exported as {}", program.imports[i].name,
                  problem, describe_import(program.imports[i]), describe_export(provider));
    std::optional<uint32_t>& first = first_functions[found->library];
    if (!first) first = merge(program, library);
    importers.resize(program.imports.size(), found->library);
    program.imports[i].function = *first + found->function;
  }
  return program;
}

Program with_entry(Program program, std::string_view name) {
  verify(program);
  std::vector<std::string_view> names;
  names.reserve(program.functions.size());
  for (const Function& function : program.functions) names.push_back(function.exported_as);
  const std::vector<size_t> found = name.empty() ? std::vector<size_t>() : find_names(name, names);
  if (found.size() != 1) {
    std::erase(names, "");
    throw Error(ErrorCode::usage, "expected the name of one exported function, found {:?}; the model exports {}", name,
                fmt::join(names, ", "));
  }

  const uint32_t entry = found[0];
  const auto swapped = [&](uint32_t number) { return number == 0 ? entry : (number == entry ? 0 : number); };
  std::swap(program.functions[0], program.functions[entry]);
  for (Import& import : program.imports)
    if (import.function) import.function = swapped(*import.function);
  for (Function& function : program.functions)
    renumber(function.code,
             [&](Field field, uint32_t word) { return field == Field::function ? swapped(word) : word; });
  return program;
}

std::string describe_export(const Function& function) {
  return fmt::format("{}{} -> {}", function.exported_as, describe_ports(function.inputs),
                     describe_ports(function.outputs));
}

std::string describe_import(const Import& import) {
  const std::span<const Port> inputs = import.inputs;
  return fmt::format("{}{}{} -> {}", import.name, describe_ports(inputs.first(import.operand_count())),
                     import.attribute_count > 0 ? " with" + describe_ports(inputs.last(import.attribute_count)) : "",
                     describe_ports(import.outputs));
}

}  // namespace pliant
