#include "compiler/bytecode/signatures.h"
#include "compiler/interpreter/interpreter.h"
#include "runtime/wording.h"
#include "tools/cli/common/interrupt.h"
#include "tools/cli/relayc/commands.h"

namespace relay {
namespace {

compiler::FunctionId find_exported(const compiler::Module& module, std::string_view name) {
  if (name.starts_with('@')) name.remove_prefix(1);
  if (const auto found = module.find_function(name); found && module.functions[*found].exported)
    return *found;
  std::vector<std::string> names;
  for (const compiler::Function& function : module.functions) {
    if (function.exported) names.push_back("@" + function.name);
  }
  fail("there is no function @{}\n  the model has: {}", name, list_or_none(names));
}

}  // namespace

void interpret_command(const ModelOptions& model, InterpretOptions options) {
  const compiler::Module module = load_model(model);
  const compiler::FunctionId function = find_exported(module, options.function);
  compiler::SignatureBuilder signatures(module);
  const Signature signature = signatures.signature_of(module.functions[function]);
  const TypeTable types = std::move(signatures).finish();
  const std::vector<ObjectRef> arguments =
      read_inputs(options.inputs, types, signature, "@" + module.functions[function].name);

  options.run.seed = options.inputs.seed;
  compiler::Interpreter interpreter(module, options.run);
  ObjectRef result;
  {
    const InterruptScope interrupt([&] { interpreter.cancel_for_good(); });
    result = interpreter.call(function, arguments);
  }
  deliver_result(result, options.results, types, signature);
}

}  // namespace relay
