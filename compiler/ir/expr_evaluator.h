#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/tir/expr.h"
#include "compiler/tir/scalar.h"
#include "runtime/ndarray.h"

namespace relay::compiler {

/// Called now and then during a long evaluation, which it may end by throwing. May be empty.
using Poll = std::function<void()>;
/// A unit of work is one point of a result or of a reduction, or one turn of a loop.
inline constexpr int64_t kWorkBetweenPolls = 4096;

/// Evaluates expressions at many points at once, a node at a time, so that large weights fold in typed loops.
class ExprEvaluator {
 public:
  /// An expression that is ready to evaluate.
  using Handle = int;

  /// Loads read from `buffers`, which must outlive the evaluator.
  ExprEvaluator(std::span<const NDArray> buffers, int lanes) : buffers_(buffers), lanes_(lanes) {}

  /// Has later loads read from other buffers, of the same types.
  void set_buffers(std::span<const NDArray> buffers) { buffers_ = buffers; }
  void set_poll(Poll poll) { poll_ = std::move(poll); }
  /// Counts work towards the next poll.
  void spend(int64_t work);

  Handle prepare(const Expr& expr);
  /// The lanes of a symbol or a variable, for the caller to set.
  std::span<Scalar> input(Handle leaf) { return steps_[leaf].values; }

  /// The values in the first `count` lanes. They last until the next evaluation.
  std::span<const Scalar> evaluate(Handle handle, int count);

 private:
  using Mask = std::vector<uint8_t>;

  struct Step {
    const ExprNode* node = nullptr;
    ExprKind kind = ExprKind::Constant;
    DType operand_type = DType::Int64;
    std::vector<Handle> operands;
    std::vector<Scalar> values;
    bool ready = false;
  };

  Handle add(ExprKind kind, std::vector<Handle> operands);
  Handle constant(Scalar value);
  Handle prepare(const Dim& dim);
  Handle prepare(const Atom& atom);

  const Scalar* run(Handle handle, const Mask& active);
  void run_choice(Step& step, const Mask& active);
  void run_reduction(Step& step, const Mask& active);
  void run_load(Step& step, const Mask& active);
  void run_binary(ExprKind kind, DType dtype, const Scalar* a, const Scalar* b, Scalar* out) const;
  /// Forgets what was computed since the trail had that length, under a narrower mask or another index.
  void forget_since(size_t length);

  std::span<const NDArray> buffers_;
  int lanes_;
  int count_ = 0;
  Poll poll_;
  int64_t work_ = 0;
  std::vector<Step> steps_;
  std::vector<Expr> prepared_;
  std::unordered_map<Fingerprint, Handle, Fingerprint::Hash> handles_;
  std::vector<Handle> trail_;
  Mask all_lanes_;
};

}  // namespace relay::compiler
