find_package(nlohmann_json CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/beast/http/basic_parser.hpp REQUIRED)

pliant_layer(server USES session ROOMS core protocol scheduling models service http grpc
             LINKS nlohmann_json::nlohmann_json protobuf::libprotobuf gRPC::grpc++ OpenSSL::SSL ZLIB::ZLIB Threads::Threads)
target_include_directories(pliant_server SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${PROJECT_BINARY_DIR})
target_compile_definitions(pliant_server PRIVATE PLIANT_VERSION="${PROJECT_VERSION}")
# gRPC's classes have other members without this, and its library was built with it.
target_compile_definitions(pliant_server PRIVATE NDEBUG)

foreach(name inference management model_config)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/protocol/${name}.pb)
  add_custom_command(
    OUTPUT ${generated}.h ${generated}.cc
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR} server/protocol/${name}.proto
    DEPENDS protocol/${name}.proto
    VERBATIM)
  target_sources(pliant_server PRIVATE ${generated}.h ${generated}.cc)
  set_source_files_properties(${generated}.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
