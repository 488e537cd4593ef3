#include <algorithm>

#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"
#include "vm/opcodes.h"
#include "vm/pipeline/graph.h"

namespace relay::fuzz {
namespace {

/// Functions with several kinds of port. None is run.
Ref<Executable> sample_module() {
  using enum ValueType::Kind;
  enum : TypeId { kNamed, kThree, kFour, kPair, kList, kCell };
  Program program = {.types = {
                         {.kind = Tensor, .shape = {{.name = "n"}}},
                         {.kind = Tensor, .shape = {{.size = 3}}},
                         {.kind = Tensor, .shape = {{.size = 4}}},
                         {.kind = Tuple, .parts = {kNamed, kFour}},
                         {.kind = Data, .name = "List", .constructors = {{"Cons", 1, {kNamed, kList}}}},
                         {.kind = Reference, .parts = {kNamed}},
                     }};
  const std::pair<const char*, Signature> signatures[] = {
      {"main", {{{"x", kNamed}}, kNamed}},  {"add", {{{"x", kNamed}, {"y", kNamed}}, kPair, {"sum", "rest"}}},
      {"three", {{{"x", kThree}}, kThree}}, {"list", {{{"x", kList}}, kList}},
      {"cell", {{{"x", kPair}}, kCell}},
  };
  for (const auto& [name, signature] : signatures) {
    program.functions.push_back({.name = name,
                                 .signature = signature,
                                 .exported = true,
                                 .registers = 2,
                                 .code = {static_cast<uint32_t>(Opcode::Return), 0}});
  }
  return Executable::from_program(program);
}

}  // namespace

void try_pipeline_config(std::string_view bytes) {
  static const Ref<Executable> executable = sample_module();
  // Keeps every path inside the scratch folder.
  if (bytes.find_first_of("/\\") != std::string_view::npos) fail("the configuration may name another folder");
  std::vector<std::string> paths;
  for (const char* name : {"config", "load_config", "pipeline_config"}) {
    const std::string_view contents = bytes.substr(0, bytes.find('\0'));
    paths.push_back(scratch_file(name, contents));
    bytes.remove_prefix(std::min(contents.size() + 1, bytes.size()));
  }
  PipelineConfig config = read_pipeline_config(paths[0]);
  for (PipelineConfig::Module& module : config.modules) {
    if (module.path.ends_with(".rvm")) module.executable = executable;
  }
  build_pipeline_graph(config);
}

}  // namespace relay::fuzz
