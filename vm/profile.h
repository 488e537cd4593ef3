#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace relay {

/// An instruction that calls a kernel.
struct KernelSite {
  const uint32_t* instruction = nullptr;  ///< In the executable's code.
  std::vector<int64_t> sizes;             ///< Of its first call.
  int64_t nanoseconds = 0;
};

/// Totals over all calls of one kernel.
struct KernelProfile {
  int64_t calls = 0;
  int64_t nanoseconds = 0;
  double flops = 0;
  double bytes = 0;
  std::vector<KernelSite> sites;  ///< In order of first call.
};

/// One kernel call.
struct TraceEvent {
  uint32_t kernel = 0;
  uint32_t site = 0;
  int64_t start_nanoseconds = 0;  ///< Since profiling started.
  int64_t nanoseconds = 0;
};

/// Where the time of some runs went. The kernels' time, `allocation`, `copy` and `vm` add up to the total.
struct Profile {
  static constexpr size_t kMaxTraceEvents = size_t{1} << 20;

  std::vector<KernelProfile> kernels;  ///< In the order of Program::kernels, which has their names.
  int64_t runs = 0;
  int64_t instructions = 0;
  int64_t copied_bytes = 0;  ///< By the VM itself, to append to a tensor or to update one that is shared.
  int64_t total_nanoseconds = 0;
  int64_t allocation_nanoseconds = 0;  ///< Making and releasing tensors, and growing the arena.
  int64_t copy_nanoseconds = 0;        ///< Tensor data that the VM itself copies, as when it appends.
  int64_t vm_nanoseconds = 0;          ///< Every other instruction.
  int64_t peak_bytes = 0;              ///< Of tensors, arena and stack at one time; weights are not counted.
  std::vector<TraceEvent> trace;       ///< The first kMaxTraceEvents kernel calls.
};

}  // namespace relay
