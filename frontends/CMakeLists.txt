find_package(Protobuf CONFIG REQUIRED GLOBAL)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ONNX 1.22 CONFIG REQUIRED GLOBAL)
set_property(GLOBAL APPEND_STRING PROPERTY PLIANT_LIBRARY_VERSIONS " onnx ${ONNX_VERSION}")

# Operators make themselves known from static objects, so this library is linked whole.
pliant_layer(frontends USES compiler_core serialize SEES session/interface
             LINKS ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
