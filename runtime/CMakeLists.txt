include(dlpack)
include(fmt)
find_package(Threads REQUIRED GLOBAL)

relay_library(relay_runtime .)
target_include_directories(relay_runtime SYSTEM PUBLIC "${DLPACK_INCLUDE_DIR}")
target_link_libraries(relay_runtime PUBLIC fmt::fmt Threads::Threads)
