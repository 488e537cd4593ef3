include(cli11)

relay_library(relay_tools_common common)
target_link_libraries(relay_tools_common PUBLIC relay_vm CLI11::CLI11)
target_compile_definitions(relay_tools_common PUBLIC RELAY_VERSION="${PROJECT_VERSION}")

# relay_program(NAME FOLDER LIBRARY...): an installed program from every source file in FOLDER.
function(relay_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${name} ${sources})
  relay_join_sources(${name})
  target_link_libraries(${name} PRIVATE relay_tools_common ${ARGN})
  # Parsing flags is not worth optimising: CLI11 would take twice as long to compile.
  set_source_files_properties("${folder}/main.cpp" PROPERTIES COMPILE_OPTIONS
                              "$<IF:$<BOOL:${RELAY_QUICK_BUILD}>,-O0,-Og>")
  install(TARGETS ${name})
endfunction()

relay_program(relay-vm relay_vm nlohmann_json::nlohmann_json)
if(RELAY_BUILD_PIPELINE)
  target_link_libraries(relay-vm PRIVATE relay_pipeline)
else()
  set_source_files_properties(relay_vm/pipeline.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

if(RELAY_BUILD_COMPILER)
  relay_program(relayc relayc relay_compiler)
endif()
