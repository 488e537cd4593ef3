include(dlpack)
include(fmt)
include(json)
include(libzip)
find_package(Threads REQUIRED GLOBAL)

relay_library(relay_runtime .)
target_include_directories(relay_runtime SYSTEM PUBLIC "${DLPACK_INCLUDE_DIR}" PRIVATE "${LIBZIP_INCLUDE_DIR}")
target_link_libraries(relay_runtime PUBLIC fmt::fmt Threads::Threads
                      PRIVATE nlohmann_json::nlohmann_json "${LIBZIP_LIBRARY}")
