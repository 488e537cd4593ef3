#pragma once

// The threads and queues behind a Pipeline.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "vm/pipeline/pipeline.h"

namespace relay {

/// Every module runs every item, in order, on a thread of its own. So the queue in front of a module is just
/// the items that its producers have finished and it has not started, and a few counters under one lock
/// describe them all. See Pipeline for what the methods do.
class PipelineScheduler {
 public:
  /// For each module, its arguments; null where another module will supply one.
  using Arguments = std::vector<std::vector<ObjectRef>>;

  /// `graph` must outlive the scheduler.
  PipelineScheduler(const PipelineGraph& graph, int64_t queue_size, int64_t max_pending);
  ~PipelineScheduler();
  PipelineScheduler(const PipelineScheduler&) = delete;
  PipelineScheduler& operator=(const PipelineScheduler&) = delete;

  int64_t submit(Arguments arguments);
  std::optional<PipelineResult> collect();
  bool wait_for_room(double seconds);
  bool wait_for_result(double seconds);
  void stop(double drain_seconds);
  void cancel() noexcept;
  std::vector<StageStatistics> statistics() const;

 private:
  struct Item {
    Arguments arguments;
    PipelineResult result;
    size_t stages_left = 0;
  };

  struct Stage {
    Stage(const PipelineGraph::Module& graph_module, const VMOptions& options)
        : module(graph_module), vm(graph_module.config.executable, options) {}

    const PipelineGraph::Module& module;
    VirtualMachine vm;
    std::thread thread;
    std::condition_variable wake;
    bool unpinned = !module.config.options.cpus.empty();  // Until the first item, which can report a failure.
    int64_t started = 0;
    int64_t finished = 0;
    double busy_seconds = 0;
  };

  /// What one module made of one item.
  struct Outcome;

  void serve(size_t index);
  static Outcome run_module(Stage& stage, std::span<const ObjectRef> arguments);
  bool can_start(const Stage& stage) const;
  bool has_room() const;
  bool has_result() const { return !items_.empty() && items_.front().stages_left == 0; }
  int64_t submitted() const { return collected_ + std::ssize(items_); }

  const PipelineGraph& graph_;
  const int64_t queue_size_;
  const int64_t max_pending_;
  std::deque<Stage> stages_;
  std::once_flag joined_;

  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable progress_;  // An item is finished, or the pipeline has stopped.
  std::deque<Item> items_;            // Submitted and not yet collected.
  int64_t collected_ = 0;
  bool closed_ = false;
};

}  // namespace relay
