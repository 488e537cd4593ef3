include(flatbuffers)
include(xxhash)

set(schema_header "${CMAKE_CURRENT_BINARY_DIR}/tables_generated.h")
add_custom_command(
  OUTPUT "${schema_header}"
  COMMAND "${FLATC_PROGRAM}" --cpp -o "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/tables.fbs"
  DEPENDS tables.fbs)

# Not relay_library(), which would take the subfolders too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(relay_vm STATIC ${sources})
relay_join_sources(relay_vm)
# Its macros stay its own, and so does the inliner's budget.
set_source_files_properties(dispatch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(relay_vm PRIVATE "${schema_header}")
target_include_directories(relay_vm PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(relay_vm PUBLIC relay_runtime)

# A register's two words are stored one by one, and loading them as one vector would stall.
target_compile_options(relay_vm PRIVATE -fno-tree-slp-vectorize)

if(RELAY_BUILD_PIPELINE)
  add_subdirectory(pipeline)
endif()
add_subdirectory(c_api)
