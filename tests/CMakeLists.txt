include(googletest)

relay_test(tools_tests tools relay_tools_common)
if(RELAY_BUILD_PIPELINE)
  relay_test(pipeline_tests vm/pipeline relay_pipeline)
endif()

relay_test(runtime_tests runtime relay_runtime)
if(RELAY_BUILD_COMPILER)
  relay_test(kernel_tests kernels relay_llvm relay_ir ${CMAKE_DL_LIBS})
endif()
