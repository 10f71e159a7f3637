#include "vm/program/disassembler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "vm/program/native_loop.h"
#include "vm/program/opcodes.h"

namespace pliant {
namespace {

constexpr size_t kShownSources = 2;

class Disassembler {
 public:
  Disassembler(const Program& program, const Function& function) : program_(program), function_(function) {}

  std::string text() const {
    std::string text = fmt::format("function {}\n", function_.name);
    for (size_t i = 0; const Port& port : function_.inputs)
      text += fmt::format("  input  t{} {:?}: {}\n", i++, port.name, describe_type(port));
    for (const Port& port : function_.outputs)
      text += fmt::format("  output {:?}: {}\n", port.name, describe_type(port));
    for_each_instruction(function_.code, [&](size_t position, const Instruction& instruction) {
      text += fmt::format("{:6}  {}\n", position, line(instruction));
    });
    return text;
  }

 private:
  std::string line(const Instruction& instruction) const {
    std::vector<std::string> results, operands;
    std::string comment;
    for (const auto& [field, words] : instruction.operands) {
      std::vector<std::string> items;
      for (const uint32_t word : words) items.push_back(item(field, word));
      const std::string joined = fmt::format("{}", fmt::join(items, ", "));
      if (field == Field::site) {
        comment = "  ; " + joined;
      } else if (field == Field::def || field == Field::new_object || field == Field::new_objects) {
        results.push_back(joined);
      } else if (field != Field::none) {
        operands.push_back(is_list(field) ? "(" + joined + ")" : joined);
      }
    }
    return fmt::format("{}{}{}{}{}{}", fmt::join(results, ", "), results.empty() ? "" : " = ",
                       info(instruction.opcode).name, operands.empty() ? "" : " ", fmt::join(operands, ", "), comment);
  }

  std::string item(Field field, uint32_t word) const {
    switch (field) {
      case Field::def:
      case Field::use:
      case Field::uses: return register_name(word);
      case Field::new_object:
      case Field::object:
      case Field::objects:
      case Field::new_objects: return fmt::format("t{}", word);
      case Field::label: return fmt::format("@{}", word);
      case Field::dtype: return fmt::format("{}", *dtype_numbered(word));
      case Field::block: return fmt::format("block{}", word);
      case Field::function: return program_.functions[word].name;
      case Field::imported: return program_.imports[word].name;
      case Field::site: return site_text(program_.sites[word]);
      case Field::kernel: return kernel_label(program_.kernels[word], word);
      case Field::axis:
      case Field::none: break;
    }
    return fmt::to_string(word);
  }

  std::string register_name(size_t index) const {
    if (index < function_.integers.size()) return fmt::to_string(function_.integers[index]);
    index -= function_.integers.size();
    if (index < function_.addresses.size()) return fmt::format("&c{}", function_.addresses[index]);
    return fmt::format("r{}", index - function_.addresses.size());
  }

  std::string site_text(const Site& site) const {
    std::vector<std::string_view> names;
    for (const uint32_t source : site.sources)
      if (std::ranges::find(names, program_.sources[source]) == names.end()) names.push_back(program_.sources[source]);
    if (names.size() > kShownSources) {
      names.resize(kShownSources);
      names.emplace_back("...");
    }
    return fmt::format("{}{}{}", fmt::join(names, ", "), site.message.empty() ? "" : ": ", site.message);
  }

  const Program& program_;
  const Function& function_;
};

}  // namespace

std::string kernel_label(const Kernel& kernel, size_t number) {
  if (is_loop(kernel)) return fmt::format("{}{}", kLoopKernel, number);
  return kernel.name.empty() ? fmt::format("fused{}", number) : kernel.name;
}

std::string disassemble(const Program& program) {
  std::string text;
  for (const Function& function : program.functions) text += Disassembler(program, function).text();
  return text;
}

}  // namespace pliant
