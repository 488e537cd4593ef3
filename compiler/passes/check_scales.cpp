#include "compiler/passes/check_scales.h"

#include <cmath>
#include <unordered_map>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

void check_scales_in(const Function& function) {
  std::unordered_map<int, NDArray> constants;
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) constants[binding.result.id] = constant->value;
    const bool dequantizes = as_op(binding, CoreOp::Dequantize) != nullptr;
    if (!dequantizes && as_op(binding, CoreOp::Quantize) == nullptr) return;
    // The factor that an importer has made of several scales may be too small for float32.
    const bool is_derived = binding.origin != nullptr &&
                            !is_op(*binding.origin, CoreOp::Quantize, CoreOp::Dequantize) &&
                            !binding.origin->name.starts_with("qnn.");
    const auto found = constants.find(binding.args[1].id);
    if (is_derived || found == constants.end()) return;
    const NDArray& scales = found->second;
    const bool may_be_zero = dequantizes && attrs_of(binding).integer("block_size") > 0;
    for (int64_t i = 0; i < scales.size(); ++i) {
      const double scale = read_element(scales.data(), scales.dtype(), i).number;
      if (std::isfinite(scale) && (scale != 0 || may_be_zero)) continue;
      const std::string& name = function.values[binding.args[1].id].name;
      throw LocatedError(binding.location,
                         fmt::format("the scale{} holds {}, but a scale must be finite and not 0",
                                     name.empty() ? "" : " %" + name, scale));
    }
  });
}

}  // namespace

void check_scales(const Module& module) {
  for (const Function& function : module.functions) check_scales_in(function);
}

}  // namespace relay::compiler
