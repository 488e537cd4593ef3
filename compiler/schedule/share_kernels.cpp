#include "compiler/schedule/share_kernels.h"

#include <algorithm>
#include <deque>
#include <map>

#include "compiler/ir/kernel_call.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/kernel_identity.h"
#include "compiler/schedule/lift_constants.h"
#include "compiler/schedule/plain_sizes.h"
#include "compiler/support/cancellation.h"

namespace relay::compiler {
namespace {

/// Fewer kernels than this keep their constants, which saves them a few registers.
constexpr size_t kMinKernelsToLift = 8;
/// The VM itself computes a map of one element, and a list of up to this many sizes.
constexpr int64_t kMaxListedIntegers = 16;

/// A distinct kernel of the module.
struct Original {
  std::shared_ptr<const Kernel> kernel;
  std::vector<node::CallTir*> calls;
  GeneralKernel plain;
  std::vector<int64_t> constants;
};

using Family = std::vector<Original*>;

bool may_be_shared(const Kernel& kernel) {
  const auto* map = std::get_if<MapKernel>(&kernel.body);
  if (map == nullptr) return is_contraction(kernel);
  const std::optional<int64_t> count = product(kernel.outputs()[0].shape).constant();
  const bool lists_integers = !is_float(map->value.dtype()) && !has_node(map->value, ExprKind::Load);
  return !count || *count > (lists_integers ? kMaxListedIntegers : 1);
}

std::string identity_of_all(std::span<const Kernel> variants) {
  std::string identity;
  for (const Kernel& variant : variants) identity += code_identity(variant) + "\n";
  return identity;
}

/// The originals that have equal keys, in order of their first members.
template <typename Key>
std::vector<Family> families_by(const Family& originals, const Key& key_of) {
  std::unordered_map<std::string, size_t> places;
  std::vector<Family> families;
  for (Original* original : originals) {
    stop_if_cancelled();
    const auto [place, is_new] = places.try_emplace(key_of(*original), families.size());
    (is_new ? families.emplace_back() : families[place->second]).push_back(original);
  }
  return families;
}

class KernelSharer {
 public:
  explicit KernelSharer(TargetVariants& variants) : variants_(variants) {}

  void add(node::CallTir& call) {
    Original*& original = by_identity_[identity_on_all_targets(*call.kernel, variants_)];
    if (original == nullptr) {
      const auto found = variants_.kernels.find(call.kernel.get());
      const std::vector only_one = {call.kernel};
      original = &originals_.emplace_back(Original{
          call.kernel, {}, with_plain_sizes(found != variants_.kernels.end() ? found->second : only_one)});
    }
    original->calls.push_back(&call);
  }

  void share() {
    Family all;
    for (Original& original : originals_) all.push_back(&original);
    const auto plain_identity = [](const Original& original) {
      return identity_of_all(original.plain.variants);
    };
    for (const Family& family : families_by(all, identity_without_constants)) {
      if (family.size() >= kMinKernelsToLift) {
        replace(family, with_differences_lifted(family));
        continue;
      }
      for (const Family& twins : families_by(family, plain_identity)) {
        if (twins.size() > 1) replace(twins, twins[0]->plain.variants);
      }
    }
  }

 private:
  /// Notes the constants too.
  static std::string identity_without_constants(Original& original) {
    return identity_of_all(lift_constants(original.plain.variants, [&](int64_t constant) {
      original.constants.push_back(constant);
      return Dim::integer();
    }));
  }

  /// Adds the constants that differ to each member's values. Those that always agree share one size.
  static std::vector<Kernel> with_differences_lifted(const Family& family) {
    std::map<std::vector<int64_t>, Dim> sizes;
    size_t next = 0;
    return lift_constants(family[0]->plain.variants, [&](int64_t /*constant*/) -> std::optional<Dim> {
      std::vector<int64_t> values;
      for (const Original* member : family) values.push_back(member->constants.at(next));
      ++next;
      const auto [least, most] = std::ranges::minmax(values);
      if (least == most) return std::nullopt;
      const auto [entry, is_new] = sizes.try_emplace(values, Dim::size());
      if (!is_new) return entry->second;
      if (least < 0 || most > entry->second.bounds().high) entry->second = Dim::integer();
      for (size_t i = 0; i < family.size(); ++i) family[i]->plain.values.emplace_back(values[i]);
      return entry->second;
    });
  }

  void replace(const Family& family, std::span<const Kernel> general) {
    std::vector<std::shared_ptr<const Kernel>> shared;
    for (const Kernel& variant : general) shared.push_back(std::make_shared<const Kernel>(variant));
    for (const Original* original : family) {
      for (node::CallTir* call : original->calls)
        *call = {shared[0], substitute(original->plain.values, size_map(*original->kernel, call->sizes))};
    }
    if (shared.size() > 1) variants_.kernels.emplace(shared[0].get(), shared);
  }

  TargetVariants& variants_;
  std::deque<Original> originals_;
  std::unordered_map<std::string, Original*> by_identity_;
};

}  // namespace

void share_kernels(Module& module, TargetVariants& variants) {
  KernelSharer sharer(variants);
  for (Function& function : module.functions) {
    for_each_binding(function.body, [&](Binding& binding) {
      auto* call = std::get_if<node::CallTir>(&binding.node);
      if (call != nullptr && may_be_shared(*call->kernel)) sharer.add(*call);
    });
  }
  sharer.share();
}

}  // namespace relay::compiler
