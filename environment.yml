# The build environment that ./dev creates. Peers and PyTorch are not part of it.
name: pliant
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=15.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - lld=22.1.0
  # Libraries
  - llvmdev=22.1.0
  - libonnx=1.22
  - libprotobuf=7.35
  - xbyak=7.37
  - flatbuffers=25.12
  - fmt=12.2
  - cli11=2.7
  - libboost-headers=1.91
  - libgrpc=1.83
  - openssl=3
  - dlpack=1.3
  - nanobind=2.12
  - nlohmann_json=3.12
  - libzip=1.12
  - xxhash=0.8
  - zlib=1.3
  - zstd=1.5
  - libxml2-devel=2.15
  # Only the sample stream_wav reads sound files
  - libsndfile=1.2
  # Python
  - python=3.11
  - numpy=2.4
  - ml_dtypes=0.5
  - onnx=1.22
  - pip=26.2
  # Packing the wheel
  - patchelf=0.19
  - pyproject-metadata=0.12
  - wheel=0.48
  # Tests and checks
  - gtest=1.17
  - gmock=1.17
  - pytest=9.1
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - libclang13=22.1.0
  - compiler-rt=22.1.0
  - ruff=0.16
  - mypy=2.3
