include(dlpack)
include(fmt)
include(json)
include(zlib)
find_package(Threads REQUIRED GLOBAL)

relay_library(relay_runtime .)
# It reads fmt's headers in another mode than the other files do.
set_source_files_properties(fmt_functions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(relay_runtime SYSTEM PUBLIC "${DLPACK_INCLUDE_DIR}" PRIVATE "${ZLIB_INCLUDE_DIR}")
target_link_libraries(relay_runtime PUBLIC fmt::fmt Threads::Threads
                      PRIVATE nlohmann_json::nlohmann_json "${ZLIB_STATIC_LIBRARY}")
# Leaves libfmt out of whatever does not call it.
target_link_options(relay_runtime INTERFACE LINKER:--as-needed)
