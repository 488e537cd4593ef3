// A model that is read goes on through the interpreter, the printer and every pass, as far as bytecode.

#include "compiler/bytecode/emit.h"
#include "compiler/bytecode/signatures.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/text/print.h"
#include "runtime/memory.h"
#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"

namespace relay::fuzz {
namespace {

using namespace compiler;

void interpret(const Module& module) {
  const std::optional<FunctionId> entry = module.find_function("main");
  if (!entry || !module.functions[*entry].exported) return;
  SignatureBuilder signatures(module);
  const Signature signature = signatures.signature_of(module.functions[*entry]);
  Interpreter interpreter(module, kRunLimits);
  try_call(std::move(signatures).finish(), signature,
           [&](std::span<const ObjectRef> arguments) { return interpreter.call(*entry, arguments); });
}

void try_model(const std::function<Module()>& load) {
  MemoryBudget budget(kMemoryLimit);
  const MemoryBudget::Scope scope(budget);
  Module module = load();
  print_module(module);
  interpret(module);
  const CompileOptions options = {.targets = {Target::named("x86-64-v3")}};
  lower(module, options);
  emit_bytecode(module);
}

}  // namespace

void try_relay_text(std::string_view bytes) {
  if (bytes.find("import") != std::string_view::npos) fail("the text may name a file");
  try_model([&] { return load_relay_text(std::string(bytes), "model.relay"); });
}

void try_onnx(std::string_view bytes) {
  try_model([&] { return load_onnx_bytes(bytes); });
}

}  // namespace relay::fuzz
