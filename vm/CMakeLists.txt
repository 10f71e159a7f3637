find_package(fmt 12 CONFIG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)

pliant_layer(vm LINKS Threads::Threads)
target_link_libraries(pliant_vm PUBLIC fmt::fmt)
