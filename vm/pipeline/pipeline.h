#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "runtime/process.h"
#include "runtime/tensor_file.h"
#include "vm/pipeline/graph.h"

namespace relay {

class PipelineScheduler;

struct PipelineResult {
  int64_t item = 0;                ///< What run() returned for it.
  std::vector<ObjectRef> outputs;  ///< In the order of Pipeline::outputs(); none if the item failed.
  std::string error;
  bool cancelled = false;  ///< Whether the error is a cancellation or a timeout.

  bool ok() const { return error.empty(); }
};

struct StageStatistics {
  std::string module;
  int threads = 0;
  int64_t items = 0;
  double busy_seconds = 0;
};

/// Runs several executables as an acyclic graph, each on its own threads, on a stream of items.
///
/// One thread at a time feeds it, with set_input(), get_input(), set_params() and run(). Any thread may
/// collect results or stop it meanwhile. A child of fork() may only destroy it: using it is an Error.
class Pipeline {
 public:
  static constexpr double kForever = std::numeric_limits<double>::infinity();

  /// Checks the whole configuration, and then starts the threads.
  explicit Pipeline(const PipelineConfig& config);
  /// Cancels what is unfinished.
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  std::span<const PipelinePort> inputs() const { return graph_.inputs; }
  std::span<const PipelinePort> outputs() const { return graph_.outputs; }
  size_t num_inputs() const { return graph_.inputs.size(); }
  size_t num_outputs() const { return graph_.outputs.size(); }
  /// The input of that name. Throws an Error that lists them all if there is none.
  size_t input_index(std::string_view name) const;

  /// Sets an input for the items from now on. The value is copied, so that the caller may reuse its memory,
  /// unless it is a tensor that nothing else refers to. If it does not fit, the input is left unset.
  void set_input(std::string_view name, ObjectRef value);
  /// A copy of the value last set, or null.
  ObjectRef get_input(std::string_view name) const;

  /// Gives copies of the tensors, for the items from now on, to the same-named inputs of the group's modules.
  /// Tensors that no module takes are ignored, unless that is all of them.
  void set_params(std::string_view group, std::span<const NamedTensor> tensors);

  /// Submits the current inputs as an item, and returns its number, from 0. Waits while a queue is full.
  /// Throws Cancelled once the pipeline is stopped.
  int64_t run();

  /// Waits for the oldest item that has not been collected. Returns nothing, at once, if there is none.
  std::optional<PipelineResult> get_output();

  /// Whether run() would return without waiting, now or within `seconds`.
  bool wait_for_room(double seconds);
  /// Whether a result is ready, now or within `seconds`, even of an item that has yet to be submitted. False
  /// at once when the pipeline is stopped and every result has been collected.
  bool wait_for_output(double seconds);

  /// Refuses new items, lets the submitted ones finish for up to `drain_seconds`, and cancels the rest. Each
  /// still has a result to collect.
  void stop(double drain_seconds = kForever);

  /// Makes every unfinished and future item fail at once. Safe in a signal handler.
  void cancel() noexcept;

  std::vector<StageStatistics> statistics() const;

  /// Whether this is a child of fork(), which has none of the pipeline's threads.
  bool is_inherited() const { return !process_.is_current(); }
  /// Throws an Error if it is.
  void check_process() const;

 private:
  PipelineScheduler& scheduler() const;

  OwningProcess process_;
  PipelineGraph graph_;
  std::vector<ObjectRef> inputs_;
  std::vector<std::vector<ObjectRef>> arguments_;  // For each module, what the next item starts with.
  std::unique_ptr<PipelineScheduler> scheduler_;
};

}  // namespace relay
