include(flatbuffers)
include(xxhash)

set(schema_header "${CMAKE_CURRENT_BINARY_DIR}/tables_generated.h")
add_custom_command(
  OUTPUT "${schema_header}"
  COMMAND "${FLATC_PROGRAM}" --cpp -o "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/tables.fbs"
  DEPENDS tables.fbs)

relay_library(relay_vm .)
target_sources(relay_vm PRIVATE "${schema_header}")
target_include_directories(relay_vm PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(relay_vm PUBLIC relay_runtime ${CMAKE_DL_LIBS})

# A register's two words are stored one by one, and loading them as one vector would stall.
target_compile_options(relay_vm PRIVATE -fno-tree-slp-vectorize)
