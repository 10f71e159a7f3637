add_executable(run_model run_model.c)
set_target_properties(run_model PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(run_model PRIVATE pliant)

add_custom_target(pliant_samples)
add_dependencies(pliant_samples run_model)
