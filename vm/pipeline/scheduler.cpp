#include "vm/pipeline/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

#include "runtime/thread_pool.h"
#include "vm/outputs.h"

namespace relay {
namespace {

using Seconds = std::chrono::duration<double>;

template <typename Ready>
bool wait_at_most(double seconds, std::condition_variable& condition, std::unique_lock<std::mutex>& lock,
                  Ready ready) {
  constexpr double kYears = 1e9;  // Anything longer would overflow the clock.
  return seconds > 0 ? condition.wait_for(lock, Seconds(std::min(seconds, kYears)), ready) : ready();
}

}  // namespace

struct PipelineScheduler::Outcome {
  std::vector<std::pair<const PipelineGraph::Wire*, ObjectRef>> arguments;
  std::vector<std::pair<size_t, ObjectRef>> outputs;
  std::string error;
  bool cancelled = false;
  double seconds = 0;
};

PipelineScheduler::PipelineScheduler(const PipelineGraph& graph, int64_t queue_size, int64_t max_pending)
    : graph_(graph), queue_size_(queue_size), max_pending_(max_pending) {
  const int even_share = std::max(1, default_thread_count() / static_cast<int>(graph.modules.size()));
  for (const PipelineGraph::Module& module : graph.modules) {
    VMOptions options = module.config.options;
    if (options.threads == 0 && options.cpus.empty()) options.threads = even_share;
    try {
      stages_.emplace_back(module, options);
    } catch (const Error& error) {
      fail("{}: {}", module.config.place, error.what());
    }
  }
  try {
    for (size_t i = 0; i < stages_.size(); ++i) stages_[i].thread = std::thread([this, i] { serve(i); });
  } catch (const std::system_error& error) {
    stop(0);
    fail("cannot start the pipeline's threads: {}", error.what());
  }
}

PipelineScheduler::~PipelineScheduler() { stop(0); }

bool PipelineScheduler::can_start(const Stage& stage) const {
  const int64_t next = stage.started;
  return next < submitted() &&
         std::ranges::all_of(
             stage.module.upstream, [&](size_t i) { return stages_[i].finished > next; }) &&
         std::ranges::all_of(
             stage.module.downstream, [&](size_t i) { return next - stages_[i].started < queue_size_; });
}

bool PipelineScheduler::has_room() const {
  const auto is_full = [this](const Stage& stage) {
    return stage.module.upstream.empty() && submitted() - stage.started >= queue_size_;
  };
  return (max_pending_ == 0 || std::ssize(items_) < max_pending_) && std::ranges::none_of(stages_, is_full);
}

PipelineScheduler::Outcome PipelineScheduler::run_module(Stage& stage, std::span<const ObjectRef> arguments) {
  const PipelineGraph::Module& module = stage.module;
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome;
  try {
    if (std::exchange(stage.unpinned, false)) pin_current_thread(module.config.options.cpus);
    const ObjectRef result = stage.vm.call(module.function, arguments);
    const std::span<const ObjectRef> values = output_values(result, module.signature());
    if (values.size() != module.outputs.size())
      fail("the bytecode is invalid: the result is of another type");
    for (size_t i = 0; i < values.size(); ++i) {
      for (const PipelineGraph::Wire& wire : module.outputs[i].wires)
        outcome.arguments.emplace_back(&wire, retag(values[i], wire.tags));
      for (const size_t output : module.outputs[i].pipeline_outputs)
        outcome.outputs.emplace_back(output, values[i]);
    }
  } catch (const std::exception& error) {
    outcome.error = fmt::format("in module '{}': {}", module.config.name, error.what());
    outcome.cancelled = dynamic_cast<const Cancelled*>(&error) != nullptr;
  }
  outcome.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return outcome;
}

void PipelineScheduler::serve(size_t index) {
  pthread_setname_np(pthread_self(), "relay-stage");
  Stage& stage = stages_[index];
  std::unique_lock lock(mutex_);
  while (true) {
    stage.wake.wait(lock, [&] { return can_start(stage) || (closed_ && stage.started == submitted()); });
    if (!can_start(stage)) return;
    // The item stays where it is until every stage has finished it.
    Item& item = items_[stage.started++ - collected_];
    std::vector<ObjectRef> arguments = std::move(item.arguments[index]);
    const bool failed_already = !item.result.ok();
    lock.unlock();

    for (const size_t producer : stage.module.upstream) stages_[producer].wake.notify_one();
    if (stage.module.upstream.empty()) room_.notify_all();
    Outcome outcome = failed_already ? Outcome{} : run_module(stage, arguments);
    arguments.clear();

    lock.lock();
    for (auto& [wire, value] : outcome.arguments)
      item.arguments[wire->module][wire->parameter] = std::move(value);
    for (auto& [output, value] : outcome.outputs) item.result.outputs[output] = std::move(value);
    if (item.result.ok()) {
      item.result.error = std::move(outcome.error);
      item.result.cancelled = outcome.cancelled;
    }
    stage.busy_seconds += outcome.seconds;
    ++stage.finished;
    for (const size_t consumer : stage.module.downstream) stages_[consumer].wake.notify_one();
    if (--item.stages_left == 0) progress_.notify_all();
  }
}

int64_t PipelineScheduler::submit(Arguments arguments) {
  Item item{std::move(arguments), {.outputs = std::vector<ObjectRef>(graph_.outputs.size())}, stages_.size()};
  std::unique_lock lock(mutex_);
  room_.wait(lock, [this] { return closed_ || has_room(); });
  if (closed_) throw Cancelled("the pipeline has been stopped");
  const int64_t number = item.result.item = submitted();
  items_.push_back(std::move(item));
  lock.unlock();
  for (Stage& stage : stages_) {
    if (stage.module.upstream.empty()) stage.wake.notify_one();
  }
  return number;
}

std::optional<PipelineResult> PipelineScheduler::collect() {
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [this] { return items_.empty() || has_result(); });
  if (items_.empty()) return std::nullopt;
  PipelineResult result = std::move(items_.front().result);
  items_.pop_front();
  ++collected_;
  lock.unlock();
  if (max_pending_ != 0) room_.notify_all();
  if (!result.ok()) result.outputs.clear();
  return result;
}

bool PipelineScheduler::wait_for_room(double seconds) {
  std::unique_lock lock(mutex_);
  return wait_at_most(seconds, room_, lock, [this] { return closed_ || has_room(); });
}

bool PipelineScheduler::wait_for_result(double seconds) {
  std::unique_lock lock(mutex_);
  wait_at_most(seconds, progress_, lock, [this] { return has_result() || (closed_ && items_.empty()); });
  return has_result();
}

void PipelineScheduler::stop(double drain_seconds) {
  std::unique_lock lock(mutex_);
  closed_ = true;
  room_.notify_all();
  progress_.notify_all();
  for (Stage& stage : stages_) stage.wake.notify_one();
  wait_at_most(drain_seconds, progress_, lock,
               [this] { return items_.empty() || items_.back().stages_left == 0; });
  lock.unlock();
  cancel();
  std::call_once(joined_, [this] {
    for (Stage& stage : stages_) {
      if (stage.thread.joinable()) stage.thread.join();
    }
  });
}

void PipelineScheduler::cancel() noexcept {
  for (Stage& stage : stages_) stage.vm.cancel_for_good();
}

std::vector<StageStatistics> PipelineScheduler::statistics() const {
  const std::lock_guard lock(mutex_);
  std::vector<StageStatistics> all;
  for (const Stage& stage : stages_)
    all.push_back({stage.module.config.name, stage.vm.threads(), stage.finished, stage.busy_seconds});
  return all;
}

}  // namespace relay
