#include "compiler/passes/share.h"

#include <unordered_map>
#include <utility>

#include "compiler/ir/op.h"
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
