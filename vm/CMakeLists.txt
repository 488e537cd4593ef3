relay_library(relay_vm .)
target_link_libraries(relay_vm PUBLIC relay_runtime)
