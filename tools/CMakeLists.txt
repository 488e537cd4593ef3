add_subdirectory(cli)

if(RELAY_BUILD_COMPILER)
  add_subdirectory(benchmarks/kernels)
endif()

# The Python at hand is this machine's.
if(NOT CMAKE_CROSSCOMPILING OR SKBUILD)
  add_subdirectory(python)
endif()
