#include "compiler/codegen/link_object.h"

#include <llvm/Object/ELF.h>

#include <map>

#include "compiler/codegen/llvm_target.h"
#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

namespace elf = llvm::ELF;
using File = llvm::object::ELF64LEFile;
using Section = File::Elf_Shdr;

constexpr uint64_t kCodeAlignment = 64;

template <typename T>
T checked(llvm::Expected<T> result) {
  if (!result)
    throw Error(ErrorCode::internal, "cannot read a generated object file: {}", llvm::toString(result.takeError()));
  return std::move(*result);
}

class Linker {
 public:
  explicit Linker(std::string_view object) : file_(checked(File::create(object))) {}

  std::vector<uint8_t> link() && {
    auto sections = checked(file_.sections());
    for (bool code : {true, false})
      for (const Section& section : sections)
        if ((section.sh_flags & elf::SHF_ALLOC) && code == ((section.sh_flags & elf::SHF_EXECINSTR) != 0))
          place(section);
    for (const Section& section : sections)
      if (section.sh_type == elf::SHT_RELA) relocate(section);
    return std::move(bytes_);
  }

 private:
  void place(const Section& section) {
    ensure(!(section.sh_flags & elf::SHF_WRITE), "generated code has no writable data");
    ensure(section.sh_addralign <= kCodeAlignment, "generated code needs at most 64-byte alignment");
    bytes_.resize(llvm::alignTo(bytes_.size(), std::max<uint64_t>(section.sh_addralign, 1)));
    offsets_[&section] = bytes_.size();
    auto contents = checked(file_.getSectionContents(section));
    bytes_.insert(bytes_.end(), contents.begin(), contents.end());
  }

  uint64_t offset_of(uint32_t section_number) const {
    auto found = offsets_.find(checked(file_.getSection(section_number)));
    ensure(found != offsets_.end(), "generated code refers only to itself and its constants");
    return found->second;
  }

  void relocate(const Section& relocations) {
    const Section* symbols = checked(file_.getSection(relocations.sh_link));
    auto entries = checked(file_.relas(relocations));
    for (const auto& relocation : entries) {
      const auto* symbol = checked(file_.getRelocationSymbol(relocation, symbols));
      ensure(symbol != nullptr, "a relocation has a symbol");
      if (symbol->isUndefined()) {
        std::string_view name = checked(symbol->getName(checked(file_.getStringTableForSymtab(*symbols))));
        throw Error(ErrorCode::internal, "this is a bug in Pliant, please report it: generated code needs {}", name);
      }
      uint64_t place = offset_of(relocations.sh_info) + relocation.r_offset;
      uint64_t target = offset_of(symbol->st_shndx) + symbol->st_value + relocation.r_addend;
      apply_relocation(relocation.getType(false), &bytes_.at(place), static_cast<int64_t>(target - place));
    }
  }

  File file_;
  std::map<const Section*, uint64_t> offsets_;
  std::vector<uint8_t> bytes_;
};

}  // namespace

std::vector<uint8_t> link_object(std::string_view object) { return Linker(object).link(); }

}  // namespace pliant::codegen
