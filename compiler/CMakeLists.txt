if(RELAY_QUICK_BUILD)
  add_compile_options(-O0)
endif()
if(RELAY_SANITIZE)
  # Tracing comparisons would take half of a model fuzzer's time, and its mutator needs no such hints.
  add_compile_options(-fno-sanitize-coverage=trace-cmp)
endif()

# Sizes, scalar expressions and kernel descriptions: all that the kernel generators know of the compiler.
relay_library(relay_tir support shape tir)
target_link_libraries(relay_tir PUBLIC relay_runtime)
if(RELAY_QUICK_BUILD)
  # Every stage spends its time in these.
  file(GLOB hot_sources shape/*.cpp support/fingerprint.cpp tir/scalar.cpp ir/expr_evaluator.cpp
       ir/evaluate.cpp interpreter/interpreter.cpp ops/core/core_contraction_ops.cpp)
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O1)
endif()

# The IR, and the operators with their plain evaluation.
include("${PROJECT_SOURCE_DIR}/cmake/operator_list.cmake")
relay_library(relay_ir ir ops interpreter)
relay_operator_list(relay_ir "${CMAKE_CURRENT_SOURCE_DIR}/ops")
target_link_libraries(relay_ir PUBLIC relay_tir relay_vm)

# The ONNX importer, and the only user of protobuf.
include(onnx)
relay_library(relay_onnx onnx)
target_link_libraries(relay_onnx PUBLIC relay_ir PRIVATE onnx_proto)

# Targets and schedules: the choices that are made for a kernel before its code is generated.
relay_library(relay_schedule schedule)
target_link_libraries(relay_schedule PUBLIC relay_passes)
if(RELAY_QUICK_BUILD)
  # These pass over every weight.
  file(GLOB packing_sources schedule/weight_matrix.cpp schedule/winograd*.cpp llvm/encodings/*.cpp)
  set_source_files_properties(${packing_sources} PROPERTIES COMPILE_OPTIONS -O2)
endif()

# The kernel generators. Nothing else may use LLVM.
include(llvm)
relay_library(relay_llvm llvm)
target_link_libraries(relay_llvm PUBLIC relay_schedule PRIVATE llvm_and_lld)

# From the lowered IR to the VM's instructions.
relay_library(relay_bytecode bytecode)
target_link_libraries(relay_bytecode PUBLIC relay_ir)

# The passes, from a typed module to a lowered one.
relay_library(relay_passes passes)
target_link_libraries(relay_passes PUBLIC relay_ir)

# The whole pipeline.
relay_library(relay_compiler driver tuning)
target_link_libraries(relay_compiler PUBLIC relay_front relay_onnx relay_passes relay_bytecode relay_llvm
                      PRIVATE nlohmann_json::nlohmann_json)

# Relay text: the parser, the prelude, the printer and type inference.
relay_library(relay_front text types)
target_link_libraries(relay_front PUBLIC relay_ir PRIVATE nlohmann_json::nlohmann_json)
