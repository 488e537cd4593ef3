#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/prepared_call.h"

namespace relay {

void run_command(const CallOptions& call, const ResultOptions& results) {
  std::optional<PreparedCall> prepared(std::in_place, call);
  const Ref<Executable> executable = prepared->vm().executable();
  const Signature& signature = prepared->function().signature;
  const ObjectRef result = prepared->run();
  // Frees the VM's memory, and lets Ctrl-C stop a long printout.
  prepared.reset();
  deliver_result(result, results, executable->types(), signature);
}

}  // namespace relay
