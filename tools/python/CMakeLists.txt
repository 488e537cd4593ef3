# The package relay_vm, which can be imported from build/python. The compiler is an extension of its own, so that
# running a model never maps LLVM.
include(nanobind)
if(NOT nanobind_FOUND)
  message(STATUS "Leaving out the Python package: tools/setup.sh test installs nanobind")
  return()
endif()

set(package "${PROJECT_BINARY_DIR}/python/relay_vm")
file(GLOB_RECURSE modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/relay_vm" CONFIGURE_DEPENDS relay_vm/*.py
     relay_vm/*.pyi relay_vm/py.typed relay_vm/*.egg-info)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY "${package}/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/relay_vm/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

# relay_extension(NAME LIBRARY SOURCE...). Each has its own copy of the runtime. Objects can still pass between
# them, since an object's virtual destructor frees it in the copy that made it.
function(relay_extension name library)
  nanobind_add_module(${name} NB_STATIC NB_DOMAIN relay_vm NB_SUPPRESS_WARNINGS ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  if(SKBUILD)
    install(TARGETS ${name} LIBRARY DESTINATION relay_vm COMPONENT wheel)
  endif()
endfunction()

# The compile cache asks the compiler's own target.cpp, which needs no LLVM, what this CPU is compiled for.
relay_extension(_runtime relay_vm native/runtime_module.cpp native/values.cpp native/sigint.cpp
                native/cache_keys.cpp native/digest.cpp "${PROJECT_SOURCE_DIR}/compiler/schedule/target.cpp")
target_compile_definitions(_runtime PRIVATE RELAY_VERSION="${PROJECT_VERSION}")
if(RELAY_BUILD_PIPELINE)
  target_sources(_runtime PRIVATE native/pipeline.cpp)
  target_link_libraries(_runtime PRIVATE relay_pipeline)
endif()
add_custom_target(python_package DEPENDS _runtime relay-vm)
# Without bytecode, where Python may write none, importing the package takes longer than loading a cached model.
add_custom_command(TARGET python_package POST_BUILD COMMAND "${Python_EXECUTABLE}" -m compileall -q "${package}")
set(programs relay-vm)

if(RELAY_BUILD_COMPILER)
  relay_extension(_compiler relay_compiler native/compiler_module.cpp native/export_module.cpp
                  native/onnx_details.cpp native/digest.cpp)
  add_dependencies(python_package _compiler relayc)
  list(APPEND programs relayc)
endif()

# nanobind's own sources are not ours to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(SKBUILD)
  install(TARGETS ${programs} RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT wheel)
endif()
