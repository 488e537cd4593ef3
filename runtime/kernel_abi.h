#pragma once

// The contract between the VM and generated kernels. It is part of the .rvm format.

#include <cstdint>

namespace relay {

struct KernelContext;

/// One share of a parallel kernel. `worker` is below the context's `threads`, and no two tasks that run at
/// the same time have the same one.
using KernelTask = int32_t (*)(const void* closure, int64_t task, int32_t worker);

struct KernelContext {
  /// Runs tasks 0 to count - 1, the caller taking a share, and returns a failed task's status or 0. Each
  /// worker starts on its own contiguous run of tasks, so equal launches find their data in the same cache.
  int32_t (*parallel_for)(KernelContext* context, KernelTask task, const void* closure, int64_t count);
  /// At least `bytes` of 64-byte aligned memory with unspecified contents, or null if there is none. It is
  /// valid until the next request. Only the kernel's own thread may ask; it shares the block among tasks.
  void* (*scratch)(KernelContext* context, int64_t bytes);
  /// Becomes non-zero when the run is cancelled. Loops that data can make endless poll it.
  const volatile int32_t* cancelled;
  int32_t threads;
};

/// What a kernel returns. Status kFirstKernelCheck + i means that the kernel's i-th check failed.
enum KernelStatus : int32_t {
  kKernelOk = 0,
  kKernelCancelled = 1,
  kKernelOutOfMemory = 2,
  kFirstKernelCheck = 16,
};

/// `buffers` holds the inputs, then the outputs: dense, row-major, aligned to their element size, and with
/// no slack after them. `sizes` holds the values of the kernel's symbolic sizes.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* sizes, KernelContext* context);

/// A kernel library exports an array of KernelFunction.
inline constexpr const char* kKernelTableSymbol = "relay_kernels";
/// A library whose kernels check indices exports a null pointer to such a function, which the VM may set. A
/// kernel calls it, from any of its threads, before it returns the status of a failed check.
using IndexReport = void (*)(KernelContext* context, int32_t status, int64_t index, int64_t length);
inline constexpr const char* kIndexReportSymbol = "relay_report_index";
/// It may also export text for people: a line for each kernel, which names the type that it computes in.
inline constexpr const char* kKernelArithmeticSymbol = "relay_kernel_arithmetic";

}  // namespace relay
