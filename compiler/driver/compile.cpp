#include "compiler/driver/compile.h"

#include <array>
#include <chrono>

#include "compiler/bytecode/emit.h"
#include "compiler/llvm/generate.h"
#include "compiler/passes/cache_layout.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_scales.h"
#include "compiler/passes/layout.h"
#include "compiler/passes/likely_sizes.h"
#include "compiler/passes/lower.h"
#include "compiler/passes/pack_weights.h"
#include "compiler/passes/partial_eval.h"
#include "compiler/passes/split_softmax.h"
#include "compiler/passes/unused_functions.h"
#include "compiler/passes/verify_lowered.h"

namespace relay::compiler {
namespace {

void timed(std::string_view name, const Module& module, const CompileOptions& options,
           const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (options.after_pass) options.after_pass(name, module, taken.count());
}

/// Every pass leaves dead bindings behind, and they would hide single uses from the next.
void run(std::string_view name, Module& module, const CompileOptions& options,
         const std::function<void(Module&)>& pass) {
  timed(name, module, options, [&] {
    pass(module);
    eliminate_dead_code(module);
  });
}

}  // namespace

std::span<const std::string_view> pass_names() {
  static constexpr std::array<std::string_view, 12> kNames = {
      "drop-unused",  "partial-eval",  "share", "layout",       "fold-constants", "fold-scales",
      "likely-sizes", "split-softmax", "fuse",  "pack-weights", "emit",           "generate"};
  return kNames;
}

void optimize(Module& module, const CompileOptions& options) {
  run("drop-unused", module, options, drop_unused_functions);
  if (options.optimization_level >= 1) {
    run("partial-eval", module, options, [](Module& changed) {
      // Weights are folded first, so that a loop can be specialised on them.
      if (changed.functions.size() > 1) fold_constants(changed);
      partial_evaluate(changed);
    });
    run("share", module, options, share_common_subexpressions);
    run("layout", module, options, [](Module& changed) {
      grow_caches_outermost(changed);
      choose_layouts(changed);
    });
    run("fold-constants", module, options, fold_constants);
  }
  if (options.optimization_level >= 2) {
    run("fold-scales", module, options, [](Module& changed) {
      fold_scales(changed);
      eliminate_dead_code(changed);
      fold_constants(changed);
      share_common_subexpressions(changed);
    });
  }
  // Last, since it doubles the work of whatever follows.
  if (options.optimization_level >= 3) run("likely-sizes", module, options, specialize_on_likely_sizes);
}

void lower(Module& module, const CompileOptions& options) {
  run("split-softmax", module, options, split_strided_softmax);
  run("fuse", module, options,
      [&](Module& changed) { lower_to_kernels(changed, options.optimization_level >= 1); });
  run("pack-weights", module, options, [&](Module& changed) {
    pack_weights(changed, [&](Kernel& kernel, std::span<NDArray> constants) {
      schedule_kernel(kernel, constants, options.target, {options.weights, options.optimization_level});
    });
  });
  verify_lowered(module);
}

Program compile(Module module, const CompileOptions& options) {
  optimize(module, options);
  lower(module, options);
  Bytecode bytecode;
  timed("emit", module, options, [&] { bytecode = emit_bytecode(module); });
  if (bytecode.kernels.empty()) return std::move(bytecode.program);
  timed("generate", module, options, [&] {
    std::vector<const Kernel*> kernels;
    for (const auto& kernel : bytecode.kernels) kernels.push_back(kernel.get());
    const Target& target = options.target;
    bytecode.program.kernel_sets.push_back(
        {target.name, target.architecture, target.features, generate_library(kernels, target)});
  });
  return std::move(bytecode.program);
}

}  // namespace relay::compiler
