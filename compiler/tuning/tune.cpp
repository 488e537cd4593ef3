#include "compiler/tuning/tune.h"

#include <algorithm>
#include <chrono>

#include "compiler/tuning/trial.h"

namespace relay::compiler {
namespace {

/// A smaller gain is as likely to be noise.
constexpr double kLeastSpeedup = 1.02;
constexpr int kRematchRounds = 5;
/// More than any last-level cache that one core sees.
constexpr size_t kColdBytes = size_t{64} << 20;
constexpr size_t kMaxWeightCopies = 64;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

size_t weight_bytes(const Task& task) {
  size_t bytes = 0;
  for (const StoredWeights& input : task.known) bytes += input ? input.values.bytes() : 0;
  return bytes;
}

double work_of(const Task& task) {
  return static_cast<double>(estimate(cost_of(*task.kernel).operations)) * task.calls;
}

class Tuner {
 public:
  Tuner(const Target& target, const TuneOptions& options, size_t model_bytes)
      : target_(target), options_(options), model_bytes_(model_bytes) {}

  /// Null if the task cannot be timed. `tried` counts the candidates that were.
  std::optional<TuningRecords::Choice> choose(const Task& task, std::span<const Schedule> candidates,
                                              double deadline, size_t& tried) {
    const std::vector<TrialPoint> points = trial_points(*task.kernel);
    if (points.empty()) return std::nullopt;
    const auto copies = static_cast<int>(std::clamp<size_t>(
        std::min(model_bytes_, kColdBytes) / std::max<size_t>(weight_bytes(task), 1), 1, kMaxWeightCopies));
    const Trial standard(task, candidates[0], target_, copies);
    TuningRecords::Choice best = {to_string(candidates[0]), summary_of(task)};
    for (tried = 1; tried < candidates.size() && now() < deadline && !stopped(); ++tried) {
      const Trial challenger(task, candidates[tried], target_, copies);
      double gain = speedup(standard, challenger, points);
      for (int round = 0; round < kRematchRounds && gain > best.speedup * kLeastSpeedup; ++round) {
        gain = std::min(gain, speedup(standard, challenger, points));
      }
      if (gain > best.speedup * kLeastSpeedup) best = {to_string(candidates[tried]), best.summary, gain};
    }
    return best;
  }

  bool stopped() const { return options_.should_stop && options_.should_stop(); }

 private:
  /// The gain at the first point, or the loss at any other.
  double speedup(const Trial& standard, const Trial& challenger, std::span<const TrialPoint> points) {
    double first = 0;
    for (const TrialPoint& point : points) {
      const double before = standard.time(point, host_);
      const double ratio = before / challenger.time(point, host_);
      if (ratio < 1) return ratio;
      if (first == 0) first = ratio;
    }
    return first;
  }

  const Target& target_;
  const TuneOptions& options_;
  size_t model_bytes_;
  KernelHost host_{0, {}};
};

}  // namespace

void tune(std::span<const Task> tasks, const Catalog& catalog, const ScheduleOptions& schedule_options,
          const TuneOptions& options, TuningRecords& records) {
  const Target& target = catalog.target;
  std::vector<const Task*> order;
  size_t model_bytes = 0;
  double work_left = 0;
  for (const Task& task : tasks) {
    model_bytes += weight_bytes(task) * task.calls;
    if (usable_record(task, records, catalog, schedule_options) != nullptr) continue;
    order.push_back(&task);
    work_left += work_of(task);
  }
  std::ranges::stable_sort(order, std::greater(), [](const Task* task) { return work_of(*task); });

  Tuner tuner(target, options, model_bytes);
  const double end = now() + options.seconds;
  for (size_t i = 0; i < order.size() && now() < end && !tuner.stopped(); ++i) {
    const Task& task = *order[i];
    const double share = work_left > 0 ? std::min(work_of(task) / work_left, 1.0) : 1;
    work_left -= work_of(task);
    const std::vector<Schedule> candidates =
        candidate_schedules(*task.kernel, task.known, catalog, schedule_options);
    size_t tried = 0;
    const auto choice = tuner.choose(task, candidates, now() + share * (end - now()), tried);
    // A task that was cut short with nothing to show is left for the next time.
    if (choice && (choice->speedup > 1 || tried == candidates.size()))
      records.set({host_cpu(), target.name, task.key}, *choice);
    const std::string outcome =
        choice && choice->speedup > 1 ? fmt::format("{:.2f}x faster", choice->speedup) : "default kept";
    if (options.progress) {
      options.progress(fmt::format("[{}/{}] {}, {} of {} tried: {}", i + 1, order.size(), outcome, tried,
                                   candidates.size(), summary_of(task)));
    }
  }
}

}  // namespace relay::compiler
