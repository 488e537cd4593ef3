#include "compiler/bytecode/emit.h"

#include "compiler/bytecode/encode.h"
#include "compiler/bytecode/lower_sizes.h"
#include "compiler/bytecode/mark_last_uses.h"
#include "compiler/bytecode/mark_tail_calls.h"
#include "compiler/bytecode/plan_memory.h"
#include "compiler/bytecode/plan_updates.h"
#include "compiler/bytecode/remove_dead_code.h"
#include "compiler/bytecode/select_instructions.h"
#include "compiler/bytecode/simplify_checks.h"

namespace relay::compiler {

Bytecode emit_bytecode(const Module& module, const KernelIdentity& identity) {
  using namespace bytecode;
  SignatureBuilder signatures(module);
  std::vector<DraftFunction> drafts = select_instructions(module, signatures);

  Bytecode output;
  ProgramTables tables(output, identity);
  for (int draft = 0; draft < std::ssize(drafts); ++draft) {
    if (drafts[draft].exported) tables.function(draft);
  }
  // The list grows as encoding meets calls, so a function that nothing reaches is left out.
  for (size_t next = 0; next < tables.drafts().size(); ++next) {
    const int draft = tables.drafts()[next];
    DraftFunction function = std::move(drafts[draft]);
    plan_updates(function);
    plan_memory(function);
    simplify_checks(function);
    lower_sizes(function);
    remove_dead_code(function);
    mark_tail_calls(function);
    mark_last_uses(function);
    output.program.functions.push_back(encode(function, draft, tables));
  }
  output.program.types = std::move(signatures).finish();
  return output;
}

}  // namespace relay::compiler
