#pragma once

// Plain evaluation of operators and loop nests, shared by constant folding and the interpreter. It uses
// nothing of the kernel generators. Failures throw an Error without a location.

#include <memory>
#include <span>
#include <vector>

#include "compiler/ir/attrs.h"
#include "compiler/ir/expr_evaluator.h"
#include "runtime/ndarray.h"

namespace relay::compiler {

struct Kernel;
struct Op;

/// The outputs of a primitive operator. `attrs` are complete, and hold no symbols. This is for folding:
/// it throws an Error rather than do far more work than the inputs have elements, as a vast window would ask.
std::vector<NDArray> evaluate_op(const Op& op, std::span<const NDArray> inputs, const Attrs& attrs);

/// An operator, made ready for many calls with inputs of the same types.
class PreparedOp {
 public:
  /// `attrs` are complete, and hold no symbols.
  PreparedOp(const Op& op, std::span<const NDArray> inputs, Attrs attrs);
  PreparedOp(const PreparedOp&) = delete;
  PreparedOp& operator=(const PreparedOp&) = delete;
  ~PreparedOp();

  /// The outputs, which the next call replaces. The caller may move them away.
  std::span<NDArray> operator()(std::span<const NDArray> inputs, const Poll& poll);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The outputs of a kernel whose body is a loop nest or a map, given a value for each of its sizes.
std::vector<NDArray> evaluate_kernel(const Kernel& kernel, std::span<const NDArray> inputs,
                                     std::span<const int64_t> sizes, const Poll& poll = {});

}  // namespace relay::compiler
