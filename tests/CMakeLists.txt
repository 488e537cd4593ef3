include(googletest)

relay_test(tools_tests tools relay_tools_common)
if(RELAY_BUILD_PIPELINE)
  relay_test(pipeline_tests vm/pipeline relay_pipeline)
endif()

relay_test(runtime_tests runtime relay_runtime)
if(RELAY_BUILD_COMPILER)
  relay_test(kernel_tests kernels relay_kernel_examples relay_llvm relay_ir ${CMAKE_DL_LIBS})
endif()

relay_test(vm_tests vm relay_vm)
foreach(version 1 2)
  add_library(test_kernels_${version} MODULE vm/kernels/test_kernels.cpp)
  target_include_directories(test_kernels_${version} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(test_kernels_${version} PRIVATE LIBRARY_VERSION=${version})
  add_dependencies(vm_tests test_kernels_${version})
  set_property(SOURCE vm/test_program.cpp APPEND
               PROPERTY COMPILE_DEFINITIONS KERNEL_LIBRARY_${version}="$<TARGET_FILE:test_kernels_${version}>")
endforeach()
if(RELAY_BUILD_COMPILER)
  relay_test(shape_tests shape relay_tir)
endif()
