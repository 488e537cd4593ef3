#include "compiler/driver/compile.h"

#include <algorithm>
#include <chrono>

#include "compiler/bytecode/emit.h"
#include "compiler/driver/kernel_sets.h"
#include "compiler/driver/share_constants.h"
#include "compiler/llvm/catalog.h"
#include "compiler/passes/cache_layout.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/decode_weights.h"
#include "compiler/passes/delay_updates.h"
#include "compiler/passes/drop_unused.h"
#include "compiler/passes/examined_sums.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_scales.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/layout.h"
#include "compiler/passes/likely_sizes.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/partial_eval.h"
#include "compiler/passes/pool_first.h"
#include "compiler/passes/push_slices.h"
#include "compiler/passes/quantize_layers.h"
#include "compiler/passes/round_weights.h"
#include "compiler/passes/run_in_integers.h"
#include "compiler/passes/share.h"
#include "compiler/passes/split_softmax.h"
#include "compiler/passes/tie_tables.h"
#include "compiler/passes/verify_lowered.h"
#include "compiler/schedule/chain_kernels.h"
#include "compiler/schedule/pack_weights.h"
#include "compiler/schedule/share_kernels.h"
#include "compiler/support/cancellation.h"
#include "compiler/tuning/recorded_scheduler.h"
#include "runtime/float_mode.h"

namespace relay::compiler {
namespace {

/// How far the pipeline runs.
enum class Stage : uint8_t { Optimized, Fused, Lowered, Generated };

/// What the passes work on. Each stage fills in more of it.
struct Compilation {
  Module& module;
  const CompileOptions& options;
  FloatLayers float_layers;
  TargetVariants variants;
  Bytecode bytecode;
};

ScheduleOptions schedule_options(const CompileOptions& options) {
  // What round-weights leaves of "int4", such as convolutions, gets 8 bits.
  return {options.weights == "int4" ? "int8" : options.weights, options.optimization_level,
          options.compute == "bf16", options.compute == "int8"};
}

/// The file has one bytecode, so layers become integer ones only if they gain on every target.
void lower_precision(Compilation& work) {
  const CompileOptions& options = work.options;
  if (options.probes != nullptr) *options.probes = probe_layers(work.module, work.float_layers);
  const auto all_have = [&](bool (Target::*has)() const) {
    return std::ranges::all_of(options.targets, has);
  };
  if (options.compute != "int8" || !all_have(&Target::has_fast_integer_products)) return;
  quantize_layers(work.module, work.float_layers, all_have(&Target::has_byte_products));
  eliminate_dead_code(work.module);
  share_common_subexpressions(work.module);
}

/// x86's vector instructions multiply unsigned bytes by signed ones, and Arm's extensions multiply bytes of
/// one sign.
void run_in_integers_for_targets(Compilation& work) {
  const std::vector<Target>& targets = work.options.targets;
  std::optional<DType> activations;
  if (std::ranges::any_of(targets, &Target::has_byte_products)) activations = DType::Int8;
  if (std::ranges::count(targets, "x86-64", &Target::architecture) > 0) activations = DType::UInt8;
  run_in_integers(work.module, activations);
}

void pack_for_targets(Compilation& work) {
  const CompileOptions& options = work.options;
  if (options.targets.empty()) fail("there is no target to compile for");
  std::vector<RecordedScheduler> recorded;
  for (const Target& target : options.targets)
    recorded.emplace_back(catalog_for(target), schedule_options(options), options.records);
  std::vector<Scheduler> schedulers;
  for (RecordedScheduler& scheduler : recorded) schedulers.emplace_back(std::ref(scheduler));
  work.variants = pack_weights(work.module, schedulers);
  for (const RecordedScheduler& scheduler : recorded) {
    for (const std::string& sentence : scheduler.unused_records()) {
      if (options.warn) options.warn(sentence);
    }
  }
}

void emit_for_targets(Compilation& work) {
  verify_lowered(work.module);
  work.bytecode = emit_bytecode(
      work.module, [&](const Kernel& kernel) { return identity_on_all_targets(kernel, work.variants); });
}

void generate_for_targets(Compilation& work) {
  std::vector<Target> targets = work.options.targets;
  if (targets.size() == 1) targets[0] = without_unused_extensions(targets[0], work.bytecode);
  for (size_t i = 0; i < targets.size() && !work.bytecode.kernels.empty(); ++i)
    work.bytecode.program.kernel_sets.push_back(make_kernel_set(work.bytecode, work.variants, targets[i], i));
}

struct PipelineStep {
  /// As --print-ir-after has it. The pass's file has the same name.
  std::string_view name;
  /// The least -O at which it runs.
  int level;
  /// The first stage that needs it.
  Stage stage;
  void (*run)(Compilation& work);
};

template <void kPass(Module&)>
void on_module(Compilation& work) {
  kPass(work.module);
}

/// The pipeline, in order.
std::span<const PipelineStep> pipeline() {
  using enum Stage;
  static constexpr PipelineStep kSteps[] = {
      {"drop-unused", 0, Optimized, on_module<drop_unused_functions>},
      // Weights are folded first, so that a loop can be specialised on them.
      {"fold-constants", 1, Optimized,
       [](Compilation& work) {
         if (std::ranges::count(work.module.functions, false, &Function::is_fallback) > 1)
           fold_constants(work.module);
       }},
      {"partial-eval", 1, Optimized, on_module<partial_evaluate>},
      {"share", 1, Optimized, on_module<share_common_subexpressions>},
      {"cache-layout", 1, Optimized, on_module<grow_caches_outermost>},
      {"layout", 1, Optimized, on_module<choose_layouts>},
      {"run-in-integers", 2, Optimized, run_in_integers_for_targets},
      {"fold-constants", 1, Optimized, on_module<fold_constants>},
      {"fold-scales", 2, Optimized, on_module<fold_scales>},
      {"fold-constants", 2, Optimized, on_module<fold_constants>},
      {"pool-first", 2, Optimized, on_module<pool_before_convolving>},
      {"share", 2, Optimized, on_module<share_common_subexpressions>},
      // Late, since it doubles the work of whatever follows.
      {"likely-sizes", 3, Optimized, on_module<specialize_on_likely_sizes>},
      // These two need sizes that are known to be equal. Queries that are narrowed must not be merged.
      {"push-slices", 2, Optimized, on_module<push_slices>},
      {"merge-products", 2, Optimized,
       [](Compilation& work) {
         // A merged layer would have only one of its parts' names.
         if (work.options.keep_float.empty() && work.options.probes == nullptr) merge_products(work.module);
       }},
      {"tie-tables", 1, Optimized,
       [](Compilation& work) {
         tie_tables(work.module, work.options.compute != "float32" && work.options.weights != "int4");
       }},
      {"round-weights", 0, Optimized,
       [](Compilation& work) {
         if (work.options.weights != "float32") round_weights(work.module, work.options.weights);
       }},
      {"compute", 1, Optimized, lower_precision},
      {"split-softmax", 0, Fused, on_module<split_strided_softmax>},
      {"delay-updates", 1, Fused, on_module<delay_updates>},
      {"fuse", 0, Fused,
       [](Compilation& work) { fuse_into_kernels(work.module, work.options.optimization_level >= 1); }},
      {"examined-sums", 0, Fused, on_module<mark_examined_sums>},
      {"keep-float", 0, Fused, [](Compilation& work) { mark_float_kernels(work.module, work.float_layers); }},
      {"pack-weights", 0, Lowered, pack_for_targets},
      {"decode-weights", 0, Lowered, on_module<decode_unpacked_weights>},
      {"chain-kernels", 2, Lowered,
       [](Compilation& work) { chain_kernels(work.module, work.variants, work.options.targets[0]); }},
      {"share-kernels", 1, Lowered, [](Compilation& work) { share_kernels(work.module, work.variants); }},
      {"emit", 0, Generated, emit_for_targets},
      {"generate", 0, Generated, generate_for_targets},
      {"share-constants", 0, Generated, [](Compilation& work) { share_constants(work.bytecode.program); }},
  };
  return kSteps;
}

Compilation run_pipeline(Module& module, const CompileOptions& options, Stage last) {
  const StandardFloatMode float_mode;
  Compilation work = {module, options, FloatLayers(options.keep_float)};
  work.float_layers.expect_all_used(module);
  for (const PipelineStep& step : pipeline()) {
    if (step.stage > last || step.level > options.optimization_level) continue;
    stop_if_cancelled();
    if (options.before_pass) options.before_pass(step.name);
    const auto start = std::chrono::steady_clock::now();
    step.run(work);
    // Every pass leaves dead bindings behind, and they would hide single uses from the next.
    if (step.stage != Stage::Generated) eliminate_dead_code(module);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (options.after_pass) options.after_pass(step.name, module, taken.count());
  }
  return work;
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

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const PipelineStep& step : pipeline()) {
    if (std::ranges::count(names, step.name) == 0) names.push_back(step.name);
  }
  return names;
}

void optimize(Module& module, const CompileOptions& options) {
  run_pipeline(module, options, Stage::Optimized);
}

void lower(Module& module, const CompileOptions& options) { run_pipeline(module, options, Stage::Lowered); }

std::vector<Task> list_tasks(Module module, const CompileOptions& options) {
  run_pipeline(module, options, Stage::Fused);
  return list_tasks(module, schedule_options(options));
}

void tune(Module module, CompileOptions& options, const TuneOptions& tuning) {
  const StandardFloatMode float_mode;
  std::vector<Target> runnable = options.targets;
  std::erase_if(runnable, [](const Target& target) { return !target.runs_on_host(); });
  if (runnable.empty()) fail("cannot tune for {}, which this CPU cannot run", options.targets.at(0).name);
  const Target loaded = std::ranges::max(runnable, {}, &Target::rank);
  tune(list_tasks(std::move(module), options), catalog_for(loaded), schedule_options(options), tuning,
       options.records);
}

Program compile(Module module, const CompileOptions& options) {
  return std::move(run_pipeline(module, options, Stage::Generated).bytecode.program);
}

}  // namespace relay::compiler
