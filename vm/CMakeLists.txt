find_package(fmt 12 CONFIG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
if(PLIANT_IS_X64)
  find_package(xbyak CONFIG REQUIRED GLOBAL)
else()
  set(other EXCLUDE platform/x64_features.cpp)
endif()

pliant_layer(vm ROOMS core platform program link run stream real_time ${other}
             LINKS Threads::Threads $<TARGET_NAME_IF_EXISTS:xbyak::xbyak>)
if(PLIANT_RUNTIME_ONLY)
  target_include_directories(pliant_vm SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(pliant_vm PUBLIC fmt::fmt)
endif()

# These run once for each process, library or prepared stream, and libpliant should stay small.
if(NOT PLIANT_SANITIZE)
  file(GLOB preparation platform/cpu_count.cpp link/link.cpp link/s*.cpp real_time/*.cpp)
  set_source_files_properties(${preparation} PROPERTIES COMPILE_OPTIONS -Os)
endif()

# What is inlined into the interpreter must not depend on its neighbours, and fmt's definitions must reach no other file.
set_source_files_properties(core/fmt_functions.cpp run/interpreter.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
