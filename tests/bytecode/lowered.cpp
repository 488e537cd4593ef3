#include "tests/bytecode/lowered.h"

#include "compiler/passes/dead_code.h"
#include "compiler/passes/fuse.h"
#include "compiler/text/parse.h"
#include "compiler/types/infer.h"

namespace relay::compiler {

Module lowered(const std::string& text) {
  Module module = infer_types(parse_module(text, "test.relay"));
  fuse_into_kernels(module, false);
  eliminate_dead_code(module);
  return module;
}

}  // namespace relay::compiler
