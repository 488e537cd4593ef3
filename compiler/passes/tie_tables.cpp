#include "compiler/passes/tie_tables.h"

#include <algorithm>
#include <cstring>

#include "compiler/ir/var.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/layer_weights.h"
#include "compiler/passes/narrow_constant.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// A float32 matrix of weights, as the model stores it.
struct WeightSource {
  NDArray plain;
  std::optional<NarrowConstant> narrow;

  StoredWeights stored() const { return narrow ? to_stored_weights(*narrow) : plain; }
};

bool is_transpose_of(const NDArray& a, const NDArray& b) {
  if (a.dtype() != b.dtype() || a.shape()[0] != b.shape()[1] || a.shape()[1] != b.shape()[0]) return false;
  const int64_t rows = a.shape()[0];
  const int64_t columns = a.shape()[1];
  const int64_t width = size_of(a.dtype());
  // A strip of `a` is read in step with the rows of `b`, so that both stay in cache.
  constexpr int64_t kStrip = 64;
  for (int64_t first = 0; first < rows; first += kStrip) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + kStrip, rows); ++row) {
        const char* element = a.data_as<char>() + (row * columns + column) * width;
        if (!std::equal(element, element + width, b.data_as<char>() + (column * rows + row) * width))
          return false;
      }
    }
  }
  return true;
}

bool is_transpose_of(const StoredWeights& a, const StoredWeights& b) {
  if (a.quantization.has_value() != b.quantization.has_value() || !is_transpose_of(a.values, b.values))
    return false;
  if (!a.quantization) return true;
  const Quantization& first = *a.quantization;
  const Quantization& second = *b.quantization;
  return first.box[0] == second.box[1] && first.box[1] == second.box[0] &&
         is_transpose_of(first.scales, second.scales) &&
         is_transpose_of(first.zero_points, second.zero_points);
}

/// By the result of each look-up in a tied table: the product's weights.
std::unordered_map<int, WeightSource> find_ties(const Function& function, bool only_quantized) {
  std::vector<NDArray> constants(function.values.size());
  std::unordered_map<int, WeightSource> sources;
  std::vector<const Binding*> look_ups;
  Values multiplied;
  const auto shape_of = [&](Value value) -> const Shape& {
    return function.type_of(value).as<TensorType>()->shape;
  };
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) {
      constants[binding.result.id] = constant->value;
      if (constant->value.dtype() == DType::Float32 && !only_quantized)
        sources[binding.result.id] = {constant->value};
    } else if (auto narrow = as_narrow_constant(binding, [&](Value arg) { return constants[arg.id]; })) {
      if (!only_quantized || as_op(binding, CoreOp::Dequantize) != nullptr)
        sources[binding.result.id] = {{}, std::move(narrow)};
    } else if (as_op(binding, CoreOp::MatMul) != nullptr && sources.contains(binding.args[1].id)) {
      multiplied.push_back(binding.args[1]);
    } else if (as_op(binding, CoreOp::Take) != nullptr && sources.contains(binding.args[0].id) &&
               is_look_up_in_table(binding, shape_of(binding.args[0]))) {
      look_ups.push_back(&binding);
    }
  });

  std::unordered_map<int, WeightSource> ties;
  for (const Binding* look_up : look_ups) {
    const Shape& table = shape_of(look_up->args[0]);
    const auto tied = std::ranges::find_if(multiplied, [&](Value weights) {
      return shape_of(weights) == Shape{table[1], table[0]} &&
             is_transpose_of(sources.at(look_up->args[0].id).stored(), sources.at(weights.id).stored());
    });
    if (tied != multiplied.end()) ties.emplace(look_up->result.id, sources.at(tied->id));
  }
  return ties;
}

class TableTier : public Rewriter {
 public:
  TableTier(const Function& source, Builder& builder, const std::unordered_map<int, WeightSource>& ties)
      : Rewriter(source, builder), ties_(ties) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto tie = ties_.find(binding.result.id);
    if (tie == ties_.end()) return copy(binding, args);
    const auto& [plain, narrow] = tie->second;
    const Var table(b, args[0]);
    // Taking from the rows' numbers treats odd indices as the look-up did.
    const Var rows(b, copy(binding, {iota(b, table.dim(0)), args[1]}));
    return rows.flattened()
        .call("prim.columns", {narrow ? build_narrow_constant(b, *narrow) : b.constant(plain)})
        .reshape(mapped(source.type_of(binding.result)).as<TensorType>()->shape);
  }

  const std::unordered_map<int, WeightSource>& ties_;
};

}  // namespace

void tie_tables(Module& module, bool only_quantized) {
  for (Function& function : module.functions) {
    const std::unordered_map<int, WeightSource> ties = find_ties(function, only_quantized);
    if (ties.empty()) continue;
    Builder builder(module);
    Function rewritten = TableTier(function, builder, ties).rewrite_function();
    function = std::move(rewritten);
  }
}

}  // namespace relay::compiler
