#include "compiler/passes/fold_constants.h"

#include <algorithm>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/op.h"
#include "compiler/passes/narrow_moves.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/share.h"

namespace relay::compiler {
namespace {

/// A result may always take this many bytes, however small its inputs, so that masks and tables fold.
constexpr int64_t kFreeBytes = 256 << 10;
/// The same for decoding a narrow constant, which saves little work. A model has many of these. Its vectors,
/// such as biases, are a small part of it.
constexpr int64_t kFreeDecodedBytes = 4 << 10;
constexpr int64_t kFreeDecodedVectorBytes = 64 << 10;
/// A result on the way to a smaller one may always have this many elements.
constexpr int64_t kFreeElements = int64_t{1} << 16;
/// Bounds the recursion over values that are known but not stored.
constexpr int kMaxDeferredDepth = 32;

struct Footprint {
  int64_t elements = 0;
  int64_t bytes = 0;
};

/// None if a size is unknown.
std::optional<Footprint> footprint_of(const Type& type) {
  if (const auto* tensor = type.as<TensorType>()) {
    const auto shape = constant_shape(tensor->shape);
    if (!shape) return std::nullopt;
    // Past any memory, the exact size does not matter, and sums of sizes must not overflow.
    const int64_t elements = std::min(element_count(*shape), int64_t{1} << 48);
    return Footprint{elements, elements * size_of(tensor->dtype)};
  }
  Footprint total;
  for (const Type& field : type.as<TupleType>()->fields) {
    const auto part = footprint_of(field);
    if (!part) return std::nullopt;
    total = {total.elements + part->elements, total.bytes + part->bytes};
  }
  return total;
}

Fingerprint key_of_call(const node::OpCall& call, const std::vector<NDArray>& inputs) {
  Fingerprint key = fingerprint_of(call.attrs).add(call.op->name);
  for (const NDArray& input : inputs) key.add(identity_of(input));
  return key;
}

/// Evaluates each call once, so that two bodies of a model go on sharing their weights.
class Evaluations {
 public:
  const std::vector<NDArray>& outputs_of(const node::OpCall& call, const std::vector<NDArray>& inputs) {
    return once(calls_, key_of_call(call, inputs), inputs,
                [&] { return evaluate_op(*call.op, inputs, call.attrs); });
  }

  const std::optional<NarrowConstant>& moved(const NarrowConstant& constant, const node::OpCall& move,
                                             std::span<const int64_t> shape) {
    return once(moves_, key_of_call(move, {}).add(key_of_call(constant.decoder, constant.inputs)),
                constant.inputs, [&] { return move_narrow_constant(constant, move, shape); });
  }

 private:
  template <typename Result>
  struct Done {
    /// Kept, so that their addresses stay their own.
    std::vector<NDArray> inputs;
    Result result;
  };
  template <typename Result>
  using Table = std::unordered_map<Fingerprint, Done<Result>, Fingerprint::Hash>;

  template <typename Result, typename Compute>
  static const Result& once(Table<Result>& table, Fingerprint key, const std::vector<NDArray>& inputs,
                            Compute compute) {
    if (!table.contains(key)) table.emplace(key, Done<Result>{inputs, compute()});
    return table.at(key).result;
  }

  Table<std::vector<NDArray>> calls_;
  Table<std::optional<NarrowConstant>> moves_;
};

class Folder : public Rewriter {
 public:
  Folder(const Function& source, Builder& builder, Evaluations& evaluations)
      : Rewriter(source, builder), evaluations_(evaluations) {}

 private:
  /// A value that is known, but too large to store. What is computed from it may be small again, as the
  /// column sums of widened weights are.
  struct Deferred {
    /// Of the constants that it comes from.
    int64_t bytes = 0;
    int depth = 0;
    /// Null until it is needed.
    NDArray value;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    if (binding.as<node::OpCall>() == nullptr) return copy(binding, args);
    if (!is_heavy_call(source, binding)) return folded(copy(binding, args));
    // Speed comes before size here: an operand that is made on each call must also be packed on each call.
    return folded(copy(binding, {stored(args[0]), narrow_constant(args[1]) ? args[1] : stored(args[1])}));
  }

  Value folded(Value value) {
    const Binding* made = b.definition(value);
    const auto* call = made != nullptr ? made->as<node::OpCall>() : nullptr;
    // A fused broadcast costs nothing, and a stored one costs a load.
    if (call == nullptr || is_op(*call->op, CoreOp::Broadcast)) return value;
    int64_t elements_read = 0;
    Deferred origin;
    for (const Value arg : made->args) {
      const auto deferred = deferred_.find(arg.id);
      if (deferred == deferred_.end() && !b.constant_of(arg)) return value;
      const Footprint read = footprint_of(b.type(arg)).value_or(Footprint{});
      elements_read += read.elements;
      origin.bytes += deferred != deferred_.end() ? deferred->second.bytes : read.bytes;
      if (deferred != deferred_.end()) origin.depth = std::max(origin.depth, deferred->second.depth + 1);
    }
    std::vector<Dim> symbols;
    collect_symbols(call->attrs, symbols);
    const auto written = footprint_of(b.type(value));
    if (!symbols.empty() || !written) return value;

    try {
      if (const Value moved = moved_narrow(*made)) return folded(moved);
      if (written->bytes <= std::max(origin.bytes, free_bytes(value))) return evaluated(*made);
    } catch (const Error&) {
      return value;  // It fails at run time, if the run gets here.
    }
    const bool is_affordable =
        is_op(*call->op, CoreOp::Dequantize) || written->elements <= std::max(elements_read, kFreeElements);
    if (is_affordable && origin.depth < kMaxDeferredDepth && b.type(value).as<TensorType>() != nullptr)
      deferred_.emplace(value.id, origin);
    return value;
  }

  std::optional<NarrowConstant> narrow_constant(Value value) const {
    const Binding* made = b.definition(value);
    if (made == nullptr) return std::nullopt;
    return as_narrow_constant(*made, [&](Value arg) { return b.constant_of(arg); });
  }

  int64_t free_bytes(Value value) const {
    if (!narrow_constant(value)) return kFreeBytes;
    const bool is_vector = std::ranges::count(b.shape(value), product(b.shape(value))) > 0;
    return is_vector ? kFreeDecodedVectorBytes : kFreeDecodedBytes;
  }

  /// The call's result as a narrow constant, if the call only moves the elements of one; else null.
  Value moved_narrow(const Binding& move) {
    const auto constant = move.args.size() == 1 ? narrow_constant(move.args[0]) : std::nullopt;
    if (!constant || b.type(move.result).as<TensorType>() == nullptr) return {};
    const auto shape = constant_shape(b.shape(move.result)).value_or(std::vector<int64_t>{});
    const auto& moved = evaluations_.moved(*constant, std::get<node::OpCall>(move.node), shape);
    if (!moved) return {};
    b.set_origin(b.definition(move.args[0])->origin);
    const Value result = build_narrow_constant(b, *moved);
    b.name_after_weights(result, b.definition(move.args[0])->args);
    return result;
  }

  /// The call's arguments are constants, or deferred.
  const std::vector<NDArray>& outputs_of(const Binding& call) {
    std::vector<NDArray> inputs;
    for (const Value arg : call.args) {
      if (inputs.emplace_back(b.constant_of(arg))) continue;
      NDArray& known = deferred_.at(arg.id).value;
      if (!known) known = outputs_of(*b.definition(arg))[0];
      inputs.back() = known;
    }
    return evaluations_.outputs_of(std::get<node::OpCall>(call.node), inputs);
  }

  Value evaluated(const Binding& call) {
    Values results;
    for (const NDArray& output : outputs_of(call))
      b.name_after_weights(results.emplace_back(b.constant(output)), call.args);
    return results.size() == 1 ? results[0] : b.tuple(std::move(results));
  }

  /// A deferred value as a constant, and any other as it is.
  Value stored(Value value) {
    try {
      return deferred_.contains(value.id) ? evaluated(*b.definition(value)) : value;
    } catch (const Error&) {
      return value;
    }
  }

  Evaluations& evaluations_;
  std::unordered_map<int, Deferred> deferred_;
};

}  // namespace

void fold_constants(Module& module) {
  // The builder has folded the operators whose operands and results are all scalars.
  const auto may_fold = [](const Function& function, const Binding& binding) {
    if (binding.as<node::OpCall>() == nullptr) return false;
    const auto written = footprint_of(function.type_of(binding.result));
    const auto is_large = [&](Value arg) {
      return footprint_of(function.type_of(arg)).value_or(Footprint{}).elements > 1;
    };
    return written && (written->elements != 1 || std::ranges::any_of(binding.args, is_large));
  };
  Evaluations evaluations;
  rewrite_module<Folder>(module, may_fold, evaluations);
}

}  // namespace relay::compiler
