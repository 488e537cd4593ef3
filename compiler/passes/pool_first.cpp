#include "compiler/passes/pool_first.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/trained_weights.h"

namespace relay::compiler {
namespace {

bool are_all(const Shape& numbers, int64_t wanted) {
  return std::ranges::all_of(numbers, [&](const Dim& number) { return number == wanted; });
}

/// Whether it averages windows that neither overlap nor hold padding, so that it reads no pixel twice.
bool is_shrinking_average(const Function&, const Binding& binding) {
  static const Op* const pool = find_op("prim.pool");
  const auto* call = binding.as<node::OpCall>();
  if (call == nullptr || call->op != pool) return false;
  const Attrs& attrs = call->attrs;
  return (attrs.text("kind") == "avg" || attrs.text("kind") == "padded_avg") &&
         attrs.dims("kernel") == attrs.dims("strides") && are_all(attrs.dims("dilation"), 1) &&
         are_all(attrs.dims("padding"), 0);
}

class PoolMover : public Rewriter {
 public:
  PoolMover(const Function& source, Builder& builder)
      : Rewriter(source, builder), uses_(count_uses(source)), read_once_(source.values.size()) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    if (binding.result && uses_[binding.result.id] == 1 && binding.as<node::OpCall>() != nullptr)
      read_once_[binding.result.id] = &binding;
    if (!is_shrinking_average(source, binding)) return copy(binding, args);
    const Binding* maker = read_once_[binding.args[0].id];
    const Binding* bias =
        maker != nullptr && adds_bias(*maker) && has_no_empty_window(binding) ? maker : nullptr;
    const Binding* convolution = bias != nullptr ? read_once_[bias->args[0].id] : maker;
    if (convolution == nullptr || !is_pointwise(*convolution)) return copy(binding, args);

    const Value pooled = copy(binding, {mapped(convolution->args[0])});
    b.set_origin(convolution->origin);
    b.set_location(convolution->location);
    const Value sums = copy(*convolution, {pooled, mapped(convolution->args[1])});
    return bias != nullptr ? copy(*bias, {sums, mapped(bias->args[1])}) : sums;
  }

  bool adds_bias(const Binding& add) const {
    if (as_op(add, CoreOp::Add) == nullptr) return false;
    const Shape& sums = b.shape(mapped(add.args[0]));
    const Shape& bias = b.shape(mapped(add.args[1]));
    return !bias.empty() && product(bias) == bias.back() && sums == b.shape(mapped(add.result));
  }

  /// The average of an empty window is 0, whatever the bias.
  bool has_no_empty_window(const Binding& pool) const {
    const Shape& input = source.type_of(pool.args[0]).as<TensorType>()->shape;
    const Shape lengths = attrs_of(pool).dims("lengths");
    const Shape strides = attrs_of(pool).dims("strides");
    for (size_t axis = 0; axis < lengths.size(); ++axis) {
      if (!provably((lengths[axis] - 1) * strides[axis] < input[axis + 1])) return false;
    }
    return true;
  }

  bool is_pointwise(const Binding& convolution) const {
    if (as_op(convolution, CoreOp::Conv) == nullptr) return false;
    const Attrs& attrs = attrs_of(convolution);
    const NDArray weights = b.constant_of(mapped(convolution.args[1]));
    return weights && weights.dtype() == DType::Float32 && attrs.dtype("dtype") == DType::Float32 &&
           weights.size() == weights.shape().front() * weights.shape().back() &&
           are_all(attrs.dims("strides"), 1) && are_all(attrs.dims("before"), 0) &&
           are_all(attrs.dims("after"), 0) && look_trained(weights);
  }

  std::vector<int> uses_;
  /// By source value: the operator that makes it, if it has a single use.
  std::vector<const Binding*> read_once_;
};

}  // namespace

void pool_before_convolving(Module& module) { rewrite_module<PoolMover>(module, is_shrinking_average); }

}  // namespace relay::compiler
