find_package(nlohmann_json CONFIG REQUIRED)

# pliant_fuzzer(NAME [USES layer...] [SOURCES pattern...]) makes the libFuzzer program fuzz_NAME from NAME.cpp.
#
# SOURCES picks files from the layers that take too long to build whole. Outside the preset `fuzz` only the entry point
# is compiled, which keeps it in step with the code that it calls.
function(pliant_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;SOURCES")
  if(PLIANT_FUZZ)
    list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}.cpp ${arg_SOURCES})
    add_executable(fuzz_${name} ${sources})
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    pliant_unite(fuzz_${name})
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  list(TRANSFORM arg_USES PREPEND pliant_)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_USES} pliant_vm nlohmann_json::nlohmann_json)
endfunction()

pliant_fuzzer(executable USES serialize ops)
pliant_fuzzer(npy USES serialize)
pliant_fuzzer(pickle SOURCES frontends/torch/files/pickle.cpp)
pliant_fuzzer(torchscript SOURCES frontends/torch/python/*.cpp)
pliant_fuzzer(text_ir USES ops SOURCES compiler/ir/*.cpp compiler/shape/*.cpp)
pliant_fuzzer(request USES serialize ops
              SOURCES server/protocol/body.cpp server/protocol/*_request.cpp server/protocol/*_tensors.cpp
                      server/protocol/json_document.cpp server/protocol/responses.cpp server/core/json_text.cpp)

if(PLIANT_FUZZ)
  target_compile_options(pliant_vm PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(pliant_serialize PRIVATE -fsanitize=fuzzer-no-link)
  # No kernel is run for long, and they are slow to optimize.
  target_compile_options(pliant_ops PRIVATE -O0)
endif()
