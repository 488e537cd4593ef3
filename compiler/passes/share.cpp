#include "compiler/passes/share.h"

#include <unordered_map>
#include <utility>

#include "compiler/ir/expand.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {
namespace {

/// Larger constants are the same only if they share their memory.
constexpr size_t kMaxComparedBytes = 8192;

std::optional<Fingerprint> key_of(const Binding& binding) {
  if (const auto* constant = binding.as<node::Constant>()) return identity_of(constant->value);
  const auto* call = binding.as<node::OpCall>();
  if (call == nullptr) return std::nullopt;
  Fingerprint key = fingerprint_of(call->attrs).add(call->op->name);
  for (const Value arg : binding.args) key.add(static_cast<uint64_t>(arg.id));
  return key;
}

class Sharer {
 public:
  explicit Sharer(const Function& function) : first_(function.values.size()) {}

  void share(Block& block) {
    std::vector<Fingerprint> added;
    for (Binding& binding : block.bindings) {
      for (Value& arg : binding.args) replace(arg);
      // A closure would have to capture what it shared with its maker.
      auto hidden =
          binding.as<node::Lambda>() != nullptr ? std::optional(std::exchange(available_, {})) : std::nullopt;
      for_each_block(binding, [&](Block& inner) { share(inner); });
      if (hidden) available_ = *std::move(hidden);
      const auto all_parts = reuse_first_parts(binding);
      if (all_parts && available_.emplace(*all_parts, binding.result).second) added.push_back(*all_parts);
      const auto key = key_of(binding);
      if (!key) continue;
      const auto [entry, is_new] = available_.emplace(*key, binding.result);
      if (is_new) added.push_back(*key);
      first_[binding.result.id] = entry->second;
    }
    replace(block.result);
    for (const Fingerprint& key : added) available_.erase(key);
  }

 private:
  /// A wide concatenation is always stored. One that starts with the same parts reads it in their place, and
  /// may then be narrow enough to fuse. If it stays wide, this gives the key of the parts that it had.
  std::optional<Fingerprint> reuse_first_parts(Binding& binding) const {
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr || !is_wide_concat(*call->op, binding.args.size())) return std::nullopt;
    Fingerprint key = fingerprint_of(call->attrs).add("first parts");
    Value earlier;
    size_t covered = 0;
    for (size_t count = 1; count <= binding.args.size(); ++count) {
      key.add(static_cast<uint64_t>(binding.args[count - 1].id));
      const auto found = available_.find(key);
      if (found == available_.end()) continue;
      if (count == binding.args.size()) break;  // The whole of it is shared as any call is.
      earlier = found->second;
      covered = count;
    }
    if (earlier) {
      binding.args.erase(binding.args.begin() + 1, binding.args.begin() + static_cast<ptrdiff_t>(covered));
      binding.args[0] = earlier;
    }
    return is_wide_concat(*call->op, binding.args.size()) ? std::optional(key) : std::nullopt;
  }

  void replace(Value& value) const {
    if (first_[value.id]) value = first_[value.id];
  }

  Values first_;
  std::unordered_map<Fingerprint, Value, Fingerprint::Hash> available_;
};

}  // namespace

Fingerprint identity_of(const NDArray& constant) {
  Fingerprint key = Fingerprint().add(to_string(constant.dtype()));
  for (const int64_t size : constant.shape()) key.add(static_cast<uint64_t>(size));
  if (constant.bytes() > kMaxComparedBytes) return key.add(reinterpret_cast<uintptr_t>(constant.data()));
  return key.add(std::string_view(constant.data_as<char>(), constant.bytes()));
}

void share_common_subexpressions(Module& module) {
  for (Function& function : module.functions) Sharer(function).share(function.body);
}

}  // namespace relay::compiler
