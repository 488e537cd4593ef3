# find_package(RelayVM) gives the target RelayVM::relay_vm.
find_path(RelayVM_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT RelayVM_DLPACK_INCLUDE_DIR)
  set(RelayVM_FOUND FALSE)
  set(RelayVM_NOT_FOUND_MESSAGE "relay_vm.h needs dlpack/dlpack.h, which Debian has in libdlpack-dev")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/RelayVMTargets.cmake")
target_include_directories(RelayVM::relay_vm INTERFACE "${RelayVM_DLPACK_INCLUDE_DIR}")
