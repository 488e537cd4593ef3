# relay_operator_list(TARGET FOLDER): adds define_all_ops(), which calls the define_NAME_ops() of each
# NAME_ops.cpp under FOLDER, so that a new family of operators is one new file.
function(relay_operator_list target folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*_ops.cpp")
  set(declarations "")
  set(calls "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    string(APPEND declarations "void define_${name}(OpTable& ops);\n")
    string(APPEND calls "  define_${name}(ops);\n")
  endforeach()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/operator_list.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT
"namespace relay::compiler {
class OpTable;
@declarations@
void define_all_ops(OpTable& ops) {
@calls@}
}  // namespace relay::compiler
")
  target_sources(${target} PRIVATE "${source}")
endfunction()
