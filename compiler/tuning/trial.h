#pragma once

#include <vector>

#include "compiler/tuning/tasks.h"
#include "vm/kernel_host.h"
#include "vm/kernel_library.h"

namespace relay::compiler {

/// A value for each of a kernel's sizes, and how many elements each buffer then needs.
struct TrialPoint {
  std::vector<int64_t> sizes;
  std::vector<int64_t> elements;
};

/// The sizes at which to time a task: its own if they are fixed, and else a small and a larger guess, where
/// the kernel provably stays inside its buffers.
std::vector<TrialPoint> trial_points(const Kernel& kernel);

/// A task's kernel under one schedule, loaded and ready to time.
class Trial {
 public:
  /// `weight_copies` copies of the weights take turns, so that they come from as far away as in the whole
  /// model.
  Trial(const Task& task, const Schedule& schedule, const Target& target, int weight_copies);

  /// The median seconds of a call, over a short run.
  double time(const TrialPoint& point, KernelHost& host) const;

 private:
  /// Gives each input's constant, or null.
  std::vector<NDArray> schedule_task(Kernel& kernel, KnownInputs known, const Schedule& schedule,
                                     const Target& target);

  Kernel kernel_;
  std::vector<bool> is_packed_;
  std::vector<NDArray> constants_;
  KernelLibrary library_;
  std::vector<std::vector<NDArray>> copies_;
};

}  // namespace relay::compiler
