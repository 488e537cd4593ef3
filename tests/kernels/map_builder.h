#pragma once

#include <gtest/gtest.h>

#include "compiler/ir/evaluate.h"
#include "compiler/tir/tensor.h"
#include "tests/kernels/compiled_kernel.h"

namespace relay::compiler {

/// Writes a map kernel: declare the inputs, then give the rule. Its sizes are those passed in here.
class MapBuilder {
 public:
  explicit MapBuilder(std::vector<Dim> sizes = {}) { kernel_.sizes = std::move(sizes); }

  Tensor input(Shape shape, DType dtype = DType::Float32) {
    kernel_.buffers.push_back({"", dtype, shape});
    return Tensor::buffer(kernel_.input_count++, dtype, std::move(shape));
  }

  Kernel output(const Shape& shape, const std::function<Expr(const Indices&)>& rule) const {
    const Shape loops = index_symbols(shape);
    const Expr value = rule(to_indices(loops));
    Kernel kernel = kernel_;
    kernel.buffers.push_back({"", value.dtype(), shape});
    kernel.body = MapKernel{loops, value};
    return kernel;
  }

 private:
  Kernel kernel_;
};

using SizeSets = std::vector<std::vector<int64_t>>;

/// On every test target, the kernel's outputs for random inputs must be those of its plain evaluation, and
/// the same bits on one thread as on three.
inline void expect_as_evaluated(const Kernel& kernel, const SizeSets& size_sets = {{}},
                                double tolerance = 1e-5) {
  std::mt19937 random(1);
  std::vector<std::vector<NDArray>> inputs;
  std::vector<std::vector<NDArray>> expected;
  for (const std::vector<int64_t>& sizes : size_sets) {
    inputs.push_back(random_inputs(kernel, sizes, random));
    expected.push_back(evaluate_kernel(kernel, inputs.back(), sizes));
  }
  for (const Target& target : test_targets()) {
    const CompiledKernel compiled(kernel, target);
    for (size_t run = 0; run < size_sets.size(); ++run) {
      const std::vector<NDArray> alone = compiled.run(inputs[run], size_sets[run]);
      const std::vector<NDArray> shared = compiled.run(inputs[run], size_sets[run], 3);
      for (size_t i = 0; i < alone.size(); ++i) {
        ASSERT_EQ(difference(alone[i], expected[run][i], tolerance) + difference(shared[i], alone[i], 0), "")
            << target.name << " with " << target.lanes << " lanes and sizes "
            << testing::PrintToString(size_sets[run]) << "\n"
            << describe(kernel);
      }
    }
  }
}

}  // namespace relay::compiler
