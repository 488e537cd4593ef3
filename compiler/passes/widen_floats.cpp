#include "compiler/passes/widen_floats.h"

#include <algorithm>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

bool holds_short_floats(const Type& type) {
  const auto* tensor = type.as<TensorType>();
  return tensor != nullptr && widened(tensor->dtype) != tensor->dtype;
}

bool reads_short_floats(const Function& function, const Binding& binding) {
  return binding.as<node::OpCall>() != nullptr && std::ranges::any_of(binding.args, [&](Value arg) {
           return holds_short_floats(function.type_of(arg));
         });
}

bool is_named(const Op* op, std::initializer_list<std::string_view> names) {
  return op != nullptr && std::ranges::count(names, op->name) > 0;
}

bool only_moves_elements(const node::OpCall& call) {
  using enum CoreOp;
  if (is_named(call.op, {"scatter_nd"})) return call.attrs.text("mode") == "update";
  if (is_named(call.op, {"scatter", "scatter_elements"})) return call.attrs.text("reduction") == "update";
  return is_op(*call.op, Reshape, Transpose, Broadcast, Slice, Concat, Pad, Take) ||
         is_named(call.op, {"prim.set_slice"});
}

/// These ask about the 16-bit value itself: its bits, or whether it has overflowed.
bool inspects_format(const Op* op) {
  return is_named(op, {"reinterpret", "isinf", "isfinite", "onnx.is_infinite"});
}

// A cast that a decomposition made has that operator as its origin.
bool is_relay_cast(const Binding& cast) { return is_named(cast.origin, {"cast", "cast_like"}); }
bool is_onnx_cast(const Binding& cast) { return is_named(cast.origin, {"Cast", "CastLike"}); }

/// Builds both forms of each value. Those that nothing uses are dropped as dead code.
class Widener : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// The float32 value that a 16-bit one was rounded from.
  struct Unrounded {
    Value value;
    /// Whether an ONNX Cast did the rounding. ONNX Runtime skips it unless another Cast reads the result.
    bool by_onnx_cast = false;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr) return copy(binding, args);
    if (is_op(*call->op, CoreOp::Cast)) return convert(binding, args[0]);
    if (!reads_short_floats(source, binding) || inspects_format(call->op)) return copy(binding, args);
    // It widens its scales as it reads them, so stored ones stay narrow.
    if (is_op(*call->op, CoreOp::Dequantize) && find(args[1]) == nullptr) return copy(binding, args);
    if (only_moves_elements(*call)) return move(binding, args);
    return narrowed(copy(binding, widen_all(args)), source.type_of(binding.result));
  }

  Value convert(const Binding& cast, Value x) {
    const Unrounded* known = find(x);
    if (known != nullptr && !(known->by_onnx_cast && is_onnx_cast(cast))) x = known->value;
    const Value result = copy(cast, {x});
    if (holds_short_floats(b.type(result)) && b.dtype(x) == DType::Float32 && !is_relay_cast(cast))
      unrounded_[result.id] = {x, is_onnx_cast(cast)};
    return result;
  }

  /// Data that is stored in 16 bits, such as an embedding table or a cache, moves in 16 bits.
  Value move(const Binding& binding, const Values& args) {
    const Value result = copy(binding, args);
    const auto first = std::ranges::find_if(args, [&](Value arg) { return find(arg) != nullptr; });
    if (first != args.end() && find(result) == nullptr) {
      const bool by_onnx_cast = find(*first)->by_onnx_cast;
      unrounded_[result.id] = {copy(binding, widen_all(args)), by_onnx_cast};
    }
    return result;
  }

  Values widen_all(Values args) {
    for (Value& arg : args) {
      const Unrounded* known = find(arg);
      arg = known != nullptr ? known->value : core::cast(b, arg, widened(b.dtype(arg)));
    }
    return args;
  }

  Value narrowed(Value wide, const Type& type) {
    if (const auto* tuple = type.as<TupleType>()) {
      Values fields = b.fields(wide);
      for (size_t i = 0; i < fields.size(); ++i) fields[i] = narrowed(fields[i], tuple->fields[i]);
      return b.tuple(std::move(fields));
    }
    const Value result = core::cast(b, wide, type.as<TensorType>()->dtype);
    if (result != wide) unrounded_[result.id] = {wide};
    return result;
  }

  const Unrounded* find(Value value) const {
    const auto found = unrounded_.find(value.id);
    return found == unrounded_.end() ? nullptr : &found->second;
  }

  /// By the id of the new 16-bit value.
  std::unordered_map<int, Unrounded> unrounded_;
};

}  // namespace

void widen_short_floats(Module& module) {
  const auto is_concerned = [](const Function& function) {
    return has_binding(function, reads_short_floats);
  };
  if (std::ranges::none_of(module.functions, is_concerned)) return;
  rewrite_module<Widener>(module, reads_short_floats);
  eliminate_dead_code(module);
}

}  // namespace relay::compiler
