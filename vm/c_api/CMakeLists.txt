# librelay_vm, shared and static, and what `cmake --install` gives those who link it.
include(CMakePackageConfigHelpers)

set(parts relay_vm relay_runtime)
add_library(relay_c_objects OBJECT boundary.cpp catalog.cpp dlpack_exchange.cpp machine.cpp values.cpp)
if(RELAY_BUILD_PIPELINE)
  target_sources(relay_c_objects PRIVATE pipeline.cpp)
  list(PREPEND parts relay_pipeline)
endif()
target_link_libraries(relay_c_objects PRIVATE ${parts})
target_compile_definitions(relay_c_objects PRIVATE RELAY_VERSION="${PROJECT_VERSION}")

add_library(relay_c_api SHARED)
add_library(RelayVM::relay_vm ALIAS relay_c_api)
target_link_libraries(relay_c_api PRIVATE relay_c_objects)
target_link_options(relay_c_api PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(relay_c_api PROPERTIES EXPORT_NAME relay_vm VERSION ${PROJECT_VERSION} SOVERSION 0)

# The static library is one object, which holds the runtime and what it uses of fmt and zlib. All its symbols but the
# C API's are made local, so that none can clash with a program's own. Its section groups are dissolved first, or a
# linker would drop an inline function of ours for the program's of the same name. objcopy makes GCC's "unique"
# symbols local only once they are weak.
list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
add_custom_command(
  OUTPUT relay_vm.o
  BYPRODUCTS joined.o defined.txt
  COMMAND "${CMAKE_CXX_COMPILER}" -r -nostdlib -Wl,--force-group-allocation -o joined.o
          "$<TARGET_OBJECTS:relay_c_objects>" ${archives} "${ZLIB_STATIC_LIBRARY}"
  COMMAND "${CMAKE_NM}" --defined-only --extern-only --format=just-symbols joined.o > defined.txt
  COMMAND "${CMAKE_OBJCOPY}" --wildcard --weaken-symbols=defined.txt "--weaken-symbol=!relay_*" joined.o
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=relay_*" joined.o relay_vm.o
  DEPENDS relay_c_objects "$<TARGET_OBJECTS:relay_c_objects>" ${parts}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(relay_c_api_static STATIC relay_vm.o)
add_library(RelayVM::relay_vm_static ALIAS relay_c_api_static)
# A C++ program is left to choose how it links the C++ library.
target_link_libraries(relay_c_api_static INTERFACE "$<$<NOT:$<LINK_LANGUAGE:CXX>>:stdc++>" m -pthread)
set_target_properties(relay_c_api_static PROPERTIES EXPORT_NAME relay_vm_static LINKER_LANGUAGE CXX
                      ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

# Threads that have used the allocator run its code when they exit, even after dlclose().
target_link_options(relay_c_api PRIVATE LINKER:-z,nodelete)
target_link_options(relay_c_api_static INTERFACE LINKER:-z,nodelete)
set_target_properties(relay_c_api relay_c_api_static PROPERTIES OUTPUT_NAME relay_vm
                      INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/RelayVM")
install(TARGETS relay_c_api relay_c_api_static EXPORT RelayVM INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES relay_vm.h relay_vm_cxx.h TYPE INCLUDE)
# In a folder of ours, where it neither replaces nor hides a newer one.
install(FILES "${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/relay_vm/dlpack")
install(EXPORT RelayVM NAMESPACE RelayVM:: FILE RelayVMTargets.cmake DESTINATION "${package_folder}")

# Paths from a file's own folder stay right under `cmake --install --prefix`.
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH bin_from_package "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/RelayVM" "${CMAKE_INSTALL_FULL_BINDIR}")
configure_file(RelayVMConfig.cmake.in RelayVMConfig.cmake @ONLY)
write_basic_package_version_file(RelayVMConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/RelayVMConfig.cmake" "${CMAKE_CURRENT_BINARY_DIR}/RelayVMConfigVersion.cmake"
              RelayVMAddModel.cmake embedded_model.c.in embedded_model.h.in DESTINATION "${package_folder}")
configure_file(relay_vm.pc.in relay_vm.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/relay_vm.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
