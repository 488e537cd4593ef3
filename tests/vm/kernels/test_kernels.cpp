// Kernels for testing the VM without a compiler. Their table is described in ../test_program.cpp.

#include "runtime/kernel_abi.h"

namespace {

using relay::KernelContext;

int32_t add(void* const* buffers, const int64_t* sizes, KernelContext* /*context*/) {
  for (int64_t i = 0; i < sizes[0]; ++i) {
    static_cast<float*>(buffers[2])[i] =
        static_cast<float*>(buffers[0])[i] + static_cast<float*>(buffers[1])[i];
  }
  return relay::kKernelOk;
}

int32_t version(void* const* buffers, const int64_t* /*sizes*/, KernelContext* /*context*/) {
  *static_cast<int32_t*>(buffers[0]) = LIBRARY_VERSION;
  return relay::kKernelOk;
}

int32_t refuse(void* const* /*buffers*/, const int64_t* /*sizes*/, KernelContext* /*context*/) {
  return relay::kFirstKernelCheck + 1;
}

int32_t spin(void* const* /*buffers*/, const int64_t* /*sizes*/, KernelContext* context) {
  const relay::KernelTask nothing = [](const void*, int64_t, int32_t) -> int32_t { return relay::kKernelOk; };
  for (;;) {
    if (const int32_t status = context->parallel_for(context, nothing, nullptr, 4)) return status;
  }
}

int32_t use_scratch(void* const* /*buffers*/, const int64_t* sizes, KernelContext* context) {
  return context->scratch(context, sizes[0]) != nullptr ? relay::kKernelOk : relay::kKernelOutOfMemory;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const relay::KernelFunction relay_kernels[] = {add, version, refuse,
                                                                                         spin, use_scratch};
