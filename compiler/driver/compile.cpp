#include "compiler/driver/compile.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "compiler/bytecode/emit.h"
#include "compiler/driver/kernel_sets.h"
#include "compiler/passes/cache_layout.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/examined_sums.h"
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
#include "compiler/support/cancellation.h"
#include "runtime/float_mode.h"

namespace relay::compiler {
namespace {

void timed(std::string_view name, const Module& module, const CompileOptions& options,
           const std::function<void()>& work) {
  stop_if_cancelled();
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

ScheduleOptions schedule_options(const CompileOptions& options) {
  return {options.weights, options.optimization_level};
}

void fuse(Module& module, const CompileOptions& options) {
  run("split-softmax", module, options, split_strided_softmax);
  run("fuse", module, options, [&](Module& changed) {
    lower_to_kernels(changed, options.optimization_level >= 1);
    eliminate_dead_code(changed);
    mark_examined_sums(changed);
  });
}

TargetVariants pack(Module& module, const CompileOptions& options) {
  if (options.targets.empty()) fail("there is no target to compile for");
  std::vector<Scheduler> schedulers;
  for (const Target& target : options.targets) {
    schedulers.emplace_back([&](Kernel& kernel, std::span<NDArray> constants) {
      schedule_by_records(kernel, constants, target, schedule_options(options), options.records);
    });
  }
  TargetVariants variants;
  run("pack-weights", module, options,
      [&](Module& changed) { variants = pack_weights(changed, schedulers); });
  verify_lowered(module);
  return variants;
}

}  // namespace

std::vector<Target> parse_targets(std::string_view list) {
  std::vector<Target> targets;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    Target target = Target::named(list.substr(start, end - start));
    if (std::ranges::count(targets, target.name, &Target::name) == 0) targets.push_back(std::move(target));
    start = end + 1;
  }
  return targets;
}

std::span<const std::string_view> pass_names() {
  static constexpr std::array<std::string_view, 12> kNames = {
      "drop-unused",  "partial-eval",  "share", "layout",       "fold-constants", "fold-scales",
      "likely-sizes", "split-softmax", "fuse",  "pack-weights", "emit",           "generate"};
  return kNames;
}

void optimize(Module& module, const CompileOptions& options) {
  const StandardFloatMode float_mode;
  run("drop-unused", module, options, drop_unused_functions);
  if (options.optimization_level >= 1) {
    run("partial-eval", module, options, [](Module& changed) {
      // Weights are folded first, so that a loop can be specialised on them.
      if (std::ranges::count(changed.functions, false, &Function::is_fallback) > 1) fold_constants(changed);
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
  const StandardFloatMode float_mode;
  fuse(module, options);
  pack(module, options);
}

std::vector<Task> list_tasks(Module module, const CompileOptions& options) {
  const StandardFloatMode float_mode;
  optimize(module, options);
  fuse(module, options);
  return list_tasks(module, schedule_options(options));
}

void tune(Module module, CompileOptions& options, const TuneOptions& tuning) {
  const StandardFloatMode float_mode;
  std::vector<Target> runnable = options.targets;
  std::erase_if(runnable, [](const Target& target) { return !target.runs_on_host(); });
  if (runnable.empty()) fail("cannot tune for {}, which this CPU cannot run", options.targets.at(0).name);
  // This CPU would load only the target that uses the most of it.
  const Target target =
      std::ranges::max(runnable, {}, [](const Target& each) { return each.features.size(); });
  tune(list_tasks(std::move(module), options), target, schedule_options(options), tuning, options.records);
}

Program compile(Module module, const CompileOptions& options) {
  const StandardFloatMode float_mode;
  optimize(module, options);
  fuse(module, options);
  const TargetVariants variants = pack(module, options);
  Bytecode bytecode;
  timed("emit", module, options, [&] {
    bytecode = emit_bytecode(module,
                             [&](const Kernel& kernel) { return identity_on_all_targets(kernel, variants); });
  });
  timed("generate", module, options, [&] {
    for (size_t i = 0; i < options.targets.size() && !bytecode.kernels.empty(); ++i) {
      bytecode.program.kernel_sets.push_back(make_kernel_set(bytecode, variants, options.targets[i], i));
    }
  });
  return std::move(bytecode.program);
}

}  // namespace relay::compiler
