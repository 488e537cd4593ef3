relay_library(relay_kernel_examples examples)
target_link_libraries(relay_kernel_examples PUBLIC relay_tir)

# Built only on request: cmake --build build --target kernel-benchmark
add_executable(kernel-benchmark EXCLUDE_FROM_ALL benchmark.cpp main.cpp peak.cpp)
target_link_libraries(kernel-benchmark PRIVATE relay_kernel_examples relay_llvm CLI11::CLI11)
target_compile_options(relay_kernel_examples PRIVATE -O0)
set_source_files_properties(benchmark.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
