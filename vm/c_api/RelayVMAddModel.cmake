# relay_vm_add_model(TARGET MODEL [NAME name] [CPUS cpu...] [OPTIONS flag...] [DEPENDS file...])
#
# Compiles MODEL with relayc, unless it is a .rvm file, and embeds it in TARGET. The target's sources can then include
# NAME_rvm.h, which declares NAME_rvm and NAME_rvm_size. NAME is the stem of the model's file unless it is given.
function(relay_vm_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME "CPUS;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "relay_vm_add_model: '${arg_UNPARSED_ARGUMENTS}' must follow NAME, CPUS, OPTIONS or DEPENDS")
  endif()
  if(NOT TARGET ${target})
    message(FATAL_ERROR "relay_vm_add_model: there is no target '${target}'")
  endif()
  cmake_path(ABSOLUTE_PATH model NORMALIZE)
  if(NOT DEFINED arg_NAME)
    cmake_path(GET model STEM LAST_ONLY arg_NAME)
  endif()
  string(MAKE_C_IDENTIFIER "${arg_NAME}_rvm" symbol)
  set(embedded ${target}_${symbol})
  if(TARGET ${embedded})
    message(FATAL_ERROR "relay_vm_add_model: ${target} already has a model named '${arg_NAME}'; give another NAME")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/relay_vm_models/${embedded}")

  if(model MATCHES "\\.[rR][vV][mM]$")
    if(DEFINED arg_CPUS OR DEFINED arg_OPTIONS)
      message(FATAL_ERROR "relay_vm_add_model: ${model} is already compiled, so it takes no CPUS or OPTIONS")
    endif()
    set(compiled "${model}")
  else()
    set(compiled "${folder}/model.rvm")
    _relay_vm_compile("${model}" "${compiled}" "${arg_CPUS}" "${arg_OPTIONS}" "${arg_DEPENDS}")
  endif()

  # The source is valid in both languages, of which a project may have only one.
  set(source "${folder}/${symbol}.cpp")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    set(source "${folder}/${symbol}.c")
  endif()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded_model.c.in" "${source}" @ONLY)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded_model.h.in" "${folder}/${symbol}.h" @ONLY)
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${compiled}")

  # A library of its own lets TARGET be from another folder. Link-time optimisation would not see what assembly defines.
  add_library(${embedded} OBJECT "${source}")
  set_target_properties(${embedded} PROPERTIES UNITY_BUILD OFF)
  target_compile_options(${embedded} PRIVATE -fno-lto)
  target_sources(${target} PRIVATE "$<TARGET_OBJECTS:${embedded}>")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()

function(_relay_vm_compile model output cpus options depends)
  if(NOT RelayVM_RELAYC)
    message(FATAL_ERROR "relay_vm_add_model: relayc was not found. Set RelayVM_RELAYC to it, or give a .rvm file.")
  endif()
  # Not relayc's own default, which is this machine's CPU: the program may run elsewhere.
  if(NOT cpus)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      set(cpus aarch64)
    else()
      set(cpus x86-64 x86-64-v3 x86-64-v4)
    endif()
  endif()
  list(JOIN cpus "," cpus)
  # Where PyTorch and Optimum put large weights.
  foreach(weights IN ITEMS "${model}.data" "${model}_data")
    if(EXISTS "${weights}")
      list(APPEND depends "${weights}")
    endif()
  endforeach()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${RelayVM_RELAYC}" "${model}" --target "${cpus}" ${options} -o "${output}"
    DEPENDS "${model}" "${RelayVM_RELAYC}" ${depends}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${model}"
    VERBATIM)
endfunction()
