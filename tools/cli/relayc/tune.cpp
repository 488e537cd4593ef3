#include <filesystem>

#include "compiler/llvm/catalog.h"
#include "tools/cli/common/console.h"
#include "tools/cli/common/interrupt.h"
#include "tools/cli/relayc/commands.h"

namespace relay {

void list_tasks_command(const ModelOptions& model, const BuildOptions& options) {
  compiler::TuningRecords records;
  if (!options.records.empty()) records.read(options.records);
  const compiler::Catalog catalog = compiler::catalog_for(options.compile.targets[0]);
  print(fmt::format("{:<16}  {:>5}  {:<7}  {}\n", "task", "calls", "tuned", "kernel"));
  for (const compiler::Task& task : compiler::list_tasks(load_model(model), options.compile)) {
    const auto* choice = compiler::usable_record(
        task, records, catalog, {options.compile.weights, options.compile.optimization_level});
    print(fmt::format("{}  {:>5}  {:<7}  {}\n", task.key, task.calls,
                      choice != nullptr ? fmt::format("{:.2f}x", choice->speedup) : "no",
                      compiler::summary_of(task)));
  }
}

void prepare_records(const compiler::Module& module, BuildOptions& options) {
  compiler::TuningRecords& records = options.compile.records;
  if (options.tune_seconds == 0) {
    if (!options.records.empty()) records.read(options.records);
    return;
  }
  std::string path = options.records;
  if (path.empty())
    path = std::filesystem::path(options.output.empty() ? "model" : options.output)
               .replace_extension(".tuning.json");
  if (std::error_code unreadable; std::filesystem::exists(path, unreadable)) records.read(path);
  records.write(path);  // A path that cannot be written is found now, not after the wait.

  const InterruptScope interrupt([] {});
  const auto save_and_show = [&](const std::string& line) {
    records.write(path);
    note(line + "\n");
  };
  compiler::tune(module, options.compile, {options.tune_seconds, save_and_show, was_interrupted});
  note(fmt::format("relayc: to use these results again, pass --records {}\n", path));
  if (was_interrupted()) fail("tuning was interrupted; the same command goes on from here");
}

}  // namespace relay
