# The peer of `./dev bench --generation`, in its build for CPUs.
name: pliant-llama-cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu_mkl*
