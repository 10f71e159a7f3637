# ONNX Runtime's headers, for libonnxruntime. The package holds the real library too, so it is kept out of the build
# environment, whose libraries are on every link and run path.
name: pliant-onnxruntime-headers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - onnxruntime-cpp=1.24.2=*_cpu
