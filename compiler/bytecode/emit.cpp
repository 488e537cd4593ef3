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
#include "compiler/ir/walk.h"

namespace relay::compiler {

namespace {

std::vector<std::string> names_of_constants(const Module& module, std::span<const NDArray> constants) {
  std::unordered_map<const Object*, std::string> by_object;
  for (const Function& function : module.functions) {
    for_each_binding(function.body, [&](const Binding& binding) {
      const auto* constant = binding.as<node::Constant>();
      if (constant == nullptr || constant->value.rank() == 0) return;
      if (std::string& name = by_object[constant->value.get()]; name.empty())
        name = function.values[binding.result.id].name;
    });
  }
  std::vector<std::string> names;
  for (const NDArray& constant : constants) names.push_back(by_object[constant.get()]);
  return names;
}

}  // namespace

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
  output.program.constant_names = names_of_constants(module, output.program.constants);
  return output;
}

}  // namespace relay::compiler
