# librelay_vm, and what `cmake --install` gives those who link it.
include(CMakePackageConfigHelpers)

add_library(relay_c_api SHARED boundary.cpp catalog.cpp machine.cpp values.cpp)
add_library(RelayVM::relay_vm ALIAS relay_c_api)
target_link_libraries(relay_c_api PRIVATE relay_vm)
if(RELAY_BUILD_PIPELINE)
  target_sources(relay_c_api PRIVATE pipeline.cpp)
  target_link_libraries(relay_c_api PRIVATE relay_pipeline)
endif()
target_compile_definitions(relay_c_api PRIVATE RELAY_VERSION="${PROJECT_VERSION}")
target_include_directories(relay_c_api INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
# nodelete: threads that have used the allocator run its code when they exit, even after dlclose().
target_link_options(relay_c_api PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(relay_c_api PROPERTIES OUTPUT_NAME relay_vm EXPORT_NAME relay_vm PUBLIC_HEADER relay_vm.h
                      VERSION ${PROJECT_VERSION} SOVERSION 0)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/RelayVM")
install(TARGETS relay_c_api EXPORT RelayVM INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT RelayVM NAMESPACE RelayVM:: FILE RelayVMTargets.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(RelayVMConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES RelayVMConfig.cmake "${CMAKE_CURRENT_BINARY_DIR}/RelayVMConfigVersion.cmake"
        DESTINATION "${package_folder}")

# Paths from the .pc file's own folder stay right under `cmake --install --prefix`.
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(relay_vm.pc.in relay_vm.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/relay_vm.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
