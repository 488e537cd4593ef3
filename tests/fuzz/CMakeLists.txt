# The files stay apart, so that a fuzzer links, and so watches, only the code behind its own reader.
file(GLOB sources CONFIGURE_DEPENDS readers/*.cpp)
add_library(fuzzed_readers STATIC ${sources})
target_link_libraries(fuzzed_readers PUBLIC relay_compiler relay_pipeline relay_tools_common)

relay_test(reader_tests . fuzzed_readers)

if(RELAY_SANITIZE)
  add_custom_target(fuzzers)
  foreach(reader relay_text onnx tuning_records params tensor_file json_value pipeline_config executable)
    add_executable(fuzz_${reader} fuzzers/entry.cpp)
    target_compile_definitions(fuzz_${reader} PRIVATE READER=try_${reader})
    target_link_libraries(fuzz_${reader} PRIVATE fuzzed_readers -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${reader})
  endforeach()
  target_sources(fuzz_onnx PRIVATE fuzzers/protobuf_mutator.cpp)
  target_sources(fuzz_relay_text PRIVATE fuzzers/text_mutator.cpp)
endif()
