include(dlpack)
include(fmt)

relay_library(relay_runtime .)
target_link_libraries(relay_runtime PUBLIC fmt::fmt)
