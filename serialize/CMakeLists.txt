find_package(dlpack CONFIG REQUIRED GLOBAL)
find_package(flatbuffers CONFIG REQUIRED)
if(PLIANT_RUNTIME_ONLY)
  set(left_out EXCLUDE zip.cpp)
else()
  find_package(libzip CONFIG REQUIRED GLOBAL)
endif()
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# FlatBuffers and xxHash are used as headers alone, so the runtime needs neither library.
pliant_layer(serialize USES vm LINKS $<TARGET_NAME_IF_EXISTS:libzip::zip> ${left_out})
foreach(schema program stream_state)
  add_custom_command(
    OUTPUT ${schema}_generated.h
    COMMAND flatbuffers::flatc --cpp --cpp-std c++17 -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs
    DEPENDS ${schema}.fbs
    VERBATIM)
  target_sources(pliant_serialize PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h)
endforeach()
target_include_directories(pliant_serialize SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${XXHASH_INCLUDE_DIR}
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(pliant_serialize PUBLIC dlpack::dlpack)
