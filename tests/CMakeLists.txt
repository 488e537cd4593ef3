include(googletest)

relay_test(runtime_tests runtime relay_runtime)
if(RELAY_BUILD_COMPILER)
  relay_test(kernel_tests kernels relay_llvm relay_ir ${CMAKE_DL_LIBS})
endif()
