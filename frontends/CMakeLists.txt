find_package(Protobuf CONFIG REQUIRED GLOBAL)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ONNX 1.22 CONFIG REQUIRED GLOBAL)

# Operators make themselves known from static objects, so this library is linked whole.
pliant_layer(frontends USES compiler_core serialize
             LINKS ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
