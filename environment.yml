# The build environment that ./dev creates. Peers and PyTorch are not part of it.
name: pliant
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=15
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - ccache
  - lld=22.1.0
  # Libraries
  - llvmdev=22.1.0
  - libonnx=1.22
  - libprotobuf
  - xbyak=7.37
  - flatbuffers=25.12
  - fmt=12
  - cli11
  - nanobind
  - nlohmann_json
  - libzip
  - xxhash
  - zlib
  - libxml2-devel
  # Python
  - python=3.11
  - numpy
  - onnx=1.22
  - pip
  # Tests and checks
  - gtest
  - gmock
  - pytest
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - libclang13=22.1.0
  - compiler-rt=22.1.0
  - ruff
  - mypy
