#pragma once

#include <random>
#include <vector>

#include "compiler/schedule/target.h"
#include "compiler/tir/kernel.h"
#include "runtime/ndarray.h"
#include "vm/kernel_library.h"

namespace relay::compiler {

/// A kernel, generated and loaded.
class CompiledKernel {
 public:
  CompiledKernel(Kernel kernel, const Target& target);

  /// The outputs. Every buffer is copied to where it ends at an unmapped page, and outputs and scratch start
  /// as garbage, so a stray access shows. A failed check throws an Error with its message.
  std::vector<NDArray> run(const std::vector<NDArray>& inputs, const std::vector<int64_t>& sizes = {},
                           int threads = 1) const;

 private:
  Kernel kernel_;
  KernelLibrary library_;
};

/// The native target, the same planning for 16 lanes and 32 registers, and the architecture's baseline.
std::vector<Target> test_targets();

/// Floats between -2 and 2, integers between -100 and 100 (or 0 and 200), and bools.
NDArray random_tensor(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random);
/// A random tensor for each of the kernel's inputs.
std::vector<NDArray> random_inputs(const Kernel& kernel, const std::vector<int64_t>& sizes,
                                   std::mt19937& random);

/// Says where the two first differ, or is empty. Floats may differ by `tolerance` * (1 + |expected|).
std::string difference(const NDArray& actual, const NDArray& expected, double tolerance);

}  // namespace relay::compiler
