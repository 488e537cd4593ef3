// `pipeline`: streams a folder of inputs through a pipeline to a folder of results.

#include "vm/pipeline/pipeline.h"

#include <unistd.h>

#include <deque>
#include <filesystem>
#include <map>

#include "runtime/adt.h"
#include "runtime/file.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/json_report.h"
#include "tools/cli/relay_vm/prepared_call.h"

namespace relay {
namespace {

namespace fs = std::filesystem;

/// The input files by the names of their results, which also orders them.
using Items = std::map<std::string, std::string>;

Items list_items(const std::string& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  Items items;
  for (const fs::directory_entry& entry : entries) {
    const std::string path = entry.path();
    const bool is_input =
        holds_named_tensors(path) || has_extension(path, ".npy") || has_extension(path, ".json");
    if (!is_input || entry.path().filename().string().starts_with('.')) continue;
    const auto [other, is_new] = items.emplace(entry.path().stem().string() + ".npz", path);
    if (!is_new)
      fail("{} and {} would both be written to {}", std::min(path, other->second),
           std::max(path, other->second), other->first);
  }
  if (items.empty()) fail("{} holds no .npz, .npy or .json file", folder);
  return items;
}

void make_output_folder(const PipelineOptions& options) {
  std::error_code error;
  fs::create_directories(options.output_folder, error);
  if (error) fail("cannot make the folder {}: {}", options.output_folder, error.message());
  if (fs::equivalent(options.input_folder, options.output_folder))
    fail("the results need a folder other than the inputs'");
}

/// Draws on stderr if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(size_t total) : total_(total) {}
  ~ProgressBar() { erase(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(size_t done) {
    constexpr size_t kWidth = 30;
    const double now = clock_.milliseconds();
    if (!enabled_ || now < next_draw_) return;
    next_draw_ = now + 100;
    note(fmt::format("\r[{:<{}}] {}/{}  {:.1f} items/s\x1b[K", std::string(kWidth * done / total_, '#'),
                     kWidth, done, total_, 1000 * static_cast<double>(done) / now));
  }

  void erase() {
    if (enabled_) note("\r\x1b[K");
    next_draw_ = 0;
  }

 private:
  size_t total_;
  bool enabled_ = isatty(STDERR_FILENO) != 0;
  Stopwatch clock_;
  double next_draw_ = 0;
};

class FolderStream {
 public:
  FolderStream(Pipeline& pipeline, const Items& items, fs::path output_folder)
      : pipeline_(pipeline),
        items_(items),
        output_folder_(std::move(output_folder)),
        progress_(items.size()) {
    for (const PipelinePort& output : pipeline.outputs()) output_names_.output_names.push_back(output.name);
  }

  /// Returns how many items failed.
  size_t run() {
    progress_.show(0);
    for (const auto& item : items_) {
      // Waiting on a result, never on a queue, keeps results from piling up and suits any `max_pending`.
      while (!in_flight_.empty() && (pipeline_.wait_for_output(0) || !pipeline_.wait_for_room(0))) collect();
      if (was_interrupted()) break;
      try {
        set_inputs(item.second);
      } catch (const Error& error) {
        report_failure(item.second, error.what());
        continue;
      }
      pipeline_.run();
      in_flight_.push_back(&item);
    }
    while (!in_flight_.empty()) collect();
    if (was_interrupted()) fail("interrupted after {} of {} items", done_, items_.size());
    return failed_;
  }

 private:
  void set_inputs(const std::string& path) {
    if (!holds_named_tensors(path)) {
      if (pipeline_.num_inputs() != 1)
        fail("the pipeline has {} inputs, so an item must be a .npz file", pipeline_.num_inputs());
      const PipelinePort& input = pipeline_.inputs().front();
      return pipeline_.set_input(input.name, read_value(path, input.executable->types(), input.type));
    }
    std::map<std::string, NDArray> tensors;
    for (const PipelinePort& input : pipeline_.inputs()) tensors[input.name] = nullptr;
    for (auto& [name, tensor] :
         read_tensors(path, [&](const std::string& key) { return tensors.contains(key); })) {
      tensors[name] = std::move(tensor);
    }
    for (auto& [name, tensor] : tensors) {
      if (!tensor) fail("the file has no tensor named '{}'", name);
      pipeline_.set_input(name, std::move(tensor));
    }
  }

  void collect() {
    const auto& [result_name, input_path] = *in_flight_.front();
    in_flight_.pop_front();
    const PipelineResult result = pipeline_.get_output().value();
    if (result.cancelled && was_interrupted()) return;
    if (!result.ok()) return report_failure(input_path, result.error);
    const ObjectRef whole = result.outputs.size() == 1 ? result.outputs.front() : ADT::tuple(result.outputs);
    write_npz(output_folder_ / result_name, result_tensors(whole, output_names_));
    progress_.show(++done_);
  }

  void report_failure(const std::string& path, std::string_view message) {
    if (message.starts_with(path + ": ")) message.remove_prefix(path.size() + 2);
    progress_.erase();
    note(fmt::format("{}: error: {}\n", path, message));
    ++failed_;
    progress_.show(++done_);
  }

  Pipeline& pipeline_;
  const Items& items_;
  fs::path output_folder_;
  Signature output_names_;
  ProgressBar progress_;
  std::deque<const Items::value_type*> in_flight_;
  size_t done_ = 0;
  size_t failed_ = 0;
};

void print_ports(const Pipeline& pipeline, bool json) {
  const auto type_of = [](const PipelinePort& port) {
    return to_string(port.executable->types(), port.type);
  };
  if (json) {
    const auto to_json = [&](const PipelinePort& port) -> Json {
      return {{"name", port.name}, {"type", type_of(port)}};
    };
    return print_json_line({{"inputs", json_list(pipeline.inputs(), to_json)},
                            {"outputs", json_list(pipeline.outputs(), to_json)}});
  }
  for (const PipelinePort& port : pipeline.inputs())
    print(fmt::format("input   {}: {}\n", port.name, type_of(port)));
  for (const PipelinePort& port : pipeline.outputs())
    print(fmt::format("output  {}: {}\n", port.name, type_of(port)));
}

void print_report(const Pipeline& pipeline, size_t items, size_t failed, double seconds, bool json) {
  const double rate = static_cast<double>(items) / seconds;
  if (json) {
    const auto to_json = [&](const StageStatistics& stage) -> Json {
      return {{"module", stage.module},
              {"threads", stage.threads},
              {"items", stage.items},
              {"busy_ms", json_figure(1000 * stage.busy_seconds)},
              {"busy_share", json_figure(stage.busy_seconds / seconds)}};
    };
    return print_json_line({{"items", items},
                            {"failed", failed},
                            {"total_ms", json_figure(1000 * seconds)},
                            {"items_per_s", json_figure(rate)},
                            {"stages", json_list(pipeline.statistics(), to_json)}});
  }
  print(fmt::format("{:>6} {:>10} {:>8}  module\n", "busy", "ms/item", "threads"));
  for (const StageStatistics& stage : pipeline.statistics()) {
    print(fmt::format("{:>5.1f}% {:>10.3f} {:>8}  {}\n", 100 * stage.busy_seconds / seconds,
                      1000 * stage.busy_seconds / static_cast<double>(std::max<int64_t>(stage.items, 1)),
                      stage.threads, stage.module));
  }
  print(fmt::format("\nitems: {} in {:.3f} s, {:.1f} a second\n", items, seconds, rate));
}

}  // namespace

void pipeline_command(const PipelineOptions& options, bool json) {
  Pipeline pipeline(read_pipeline_config(options.config_path));
  for (const auto& [group, path] : options.params) pipeline.set_params(group, read_tensors(path));
  if (options.input_folder.empty()) return print_ports(pipeline, json);

  const Items items = list_items(options.input_folder);
  make_output_folder(options);
  const InterruptScope interrupt([&] { pipeline.cancel(); });
  const Stopwatch clock;
  const size_t failed = FolderStream(pipeline, items, options.output_folder).run();
  print_report(pipeline, items.size(), failed, clock.milliseconds() / 1000, json);
  if (failed != 0) fail("{} of {} items failed", failed, items.size());
}

}  // namespace relay
