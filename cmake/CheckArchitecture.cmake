# Fails if a file of the product, outside the few places whose job it is, has a header, intrinsic or attribute of
# x86 or of Arm.
# SOURCES names a file that lists them all, relative to ROOT.
cmake_minimum_required(VERSION 3.25)

# refuse(SIGNS PLACES): only the files that PLACES matches may have a line that SIGNS matches.
function(refuse signs places)
  file(READ ${SOURCES} files)
  list(FILTER files EXCLUDE REGEX "^(${places})")
  foreach(file IN LISTS files)
    file(STRINGS ${ROOT}/${file} lines REGEX "${signs}")
    if(lines)
      message(FATAL_ERROR "${file} may include only what suits every architecture, but has ${lines}\n"
                          "That belongs in ${places}")
    endif()
  endforeach()
endfunction()

set(places "vm/platform/|ops/matrix/x64/|ops/matrix/neon/|compiler/codegen/llvm_target.cpp")
refuse("^ *# *include *[<\"]([a-z0-9_]*intrin\\.h|cpuid\\.h|xbyak/|llvm/.*X86)" ${places})
refuse("__builtin_ia32_|__builtin_cpu_|_mm(256|512)?_[a-z0-9]+_|gnu::target|R_X86_64_|LLVMInitializeX86" ${places})
refuse("arm_neon\\.h|__aarch64__|__x86_64__|R_AARCH64_|LLVMInitializeAArch64" ${places})
# The file format has a number for each target.
refuse("(x64|aarch64)_features\\.h" "${places}|serialize/program_codec.h")
