#include "compiler/passes/round_weights.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/layer_weights.h"
#include "compiler/passes/narrow_constant.h"
#include "compiler/passes/quantize_blocks.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

constexpr int64_t kRoundedBlock = 32;

NDArray with_dtype(const NDArray& values, DType dtype) {
  return values.dtype() == dtype ? values
                                 : evaluate_op(op_of(CoreOp::Cast), {&values, 1}, {{"dtype", dtype}})[0];
}

/// Whether neighbouring rows differ about as much as distant ones, as the embeddings of tokens do. Tables by
/// position, such as the cosines of a rotary embedding, are smooth, and must keep their small differences.
bool has_unrelated_rows(const NDArray& table) {
  const int64_t half = table.shape()[0] / 2;
  const int64_t columns = table.shape()[1];
  const auto spread_at = [&](int64_t distance) {
    double sum = 0;
    for (int64_t i = 0; i < half * columns; ++i) {
      const double difference = table.data_as<float>()[i] - table.data_as<float>()[i + distance * columns];
      sum += difference * difference;
    }
    return sum;
  };
  return spread_at(1) > spread_at(half) / 2;
}

struct Rounding {
  std::string_view format;
  /// The numbers of rows of the embedding tables.
  std::set<int64_t> vocabularies;
  /// By address, length and the axis of the depth. Each entry keeps its weights alive.
  std::map<std::tuple<const void*, int64_t, int>, std::pair<NDArray, std::optional<NarrowConstant>>> done;
};

class WeightRounder : public Rewriter {
 public:
  WeightRounder(const Function& source, Builder& builder, Rounding& rounding)
      : Rewriter(source, builder), rounding_(rounding) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    Values changed = args;
    if (as_op(binding, CoreOp::Take) != nullptr && is_look_up_in_table(binding, b.shape(args[0]))) {
      changed[0] = rounded(args[0], 1);
    } else if (rounding_.format == "int4" &&
               (as_op(binding, CoreOp::MatMul) != nullptr || as_op(binding, CoreOp::Columns) != nullptr)) {
      changed[1] = rounded(args[1], 0);
    }
    return copy(binding, changed);
  }

  /// `axis` is 1 for a table, and 0 for a product's weights.
  Value rounded(Value operand, int axis) {
    const NDArray weights = float_weights_of(b, operand);
    if (!weights || weights.rank() != 2 || weights.shape()[axis] < kRoundedBlock || weights.size() == 0)
      return operand;
    auto [entry, is_new] =
        rounding_.done.try_emplace({weights.data(), weights.shape()[0], axis}, weights, std::nullopt);
    if (is_new) entry->second.second = narrowed(weights, axis);
    return entry->second.second ? build_narrow_constant(b, *entry->second.second) : operand;
  }

  std::optional<NarrowConstant> narrowed(const NDArray& stored, int axis) const {
    const std::string_view format = rounding_.format;
    const bool is_in_levels = format == "int4" || format == "int8";
    if (!is_in_levels && stored.dtype() != DType::Float32) return std::nullopt;
    const NDArray weights = with_dtype(stored, DType::Float32);
    if (axis == 1 && !has_unrelated_rows(weights)) return std::nullopt;
    if (!is_in_levels) {
      const Op& cast = op_of(CoreOp::Cast);
      Attrs attrs = cast.defaults;
      attrs.set("dtype", DType::Float32);
      return NarrowConstant{{&cast, attrs},
                            {with_dtype(weights, format == "bf16" ? DType::BFloat16 : DType::Float16)}};
    }
    // No later layer averages out the errors of a product that scores a vocabulary.
    const bool needs_bytes =
        format == "int8" || (axis == 0 && rounding_.vocabularies.contains(stored.shape()[1]));
    const auto levels = quantize_blocks(weights, axis, kRoundedBlock, needs_bytes ? 8 : 4);
    return levels ? from_quantized_weights(*levels) : std::nullopt;
  }

  Rounding& rounding_;
};

}  // namespace

void round_weights(Module& module, std::string_view format) {
  Rounding rounding = {format};
  for (const Function& function : module.functions) {
    for_each_binding(function.body, [&](const Binding& binding) {
      constexpr int64_t kMinVocabulary = 8192;
      const auto shape_of = [&](size_t arg) {
        return function.type_of(binding.args[arg]).as<TensorType>()->shape;
      };
      Dim rows = 0;
      if (as_op(binding, CoreOp::Columns) != nullptr) rows = shape_of(1)[1];
      if (as_op(binding, CoreOp::Take) != nullptr && is_look_up_in_table(binding, shape_of(0)))
        rows = shape_of(0)[0];
      if (rows.constant_term() >= kMinVocabulary) rounding.vocabularies.insert(rows.constant_term());
    });
  }
  const auto reads_weights = [](const Function&, const Binding& binding) {
    return as_op(binding, CoreOp::Take) != nullptr || as_op(binding, CoreOp::MatMul) != nullptr;
  };
  rewrite_module<WeightRounder>(module, reads_weights, rounding);
}

}  // namespace relay::compiler
