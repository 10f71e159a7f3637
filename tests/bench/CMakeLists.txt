add_executable(pliant_peak EXCLUDE_FROM_ALL peak.c)
target_compile_options(pliant_peak PRIVATE -O2 -march=native -ffp-contract=fast)

# The hand-written peers of `./dev bench --loops`, as a module beside the package `pliant`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)
file(GLOB baselines CONFIGURE_DEPENDS baselines/*.cpp)
nanobind_add_module(pliant_baselines NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN pliant ${baselines})
set_target_properties(pliant_baselines PROPERTIES EXCLUDE_FROM_ALL ON
                                                  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
target_compile_options(pliant_baselines PRIVATE -O3 -march=native -ffp-contract=fast -fno-math-errno)
target_link_libraries(pliant_baselines PRIVATE Python::NumPy)

# The clients of `./dev served`.
add_executable(pliant_load EXCLUDE_FROM_ALL load.cpp)
