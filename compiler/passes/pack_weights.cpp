#include "compiler/passes/pack_weights.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {
namespace {

/// The packed forms of each weight, by the address of its plain form.
using Packings = std::unordered_map<const void*, std::vector<NDArray>>;

/// Kernels that share a weight mostly pack it alike, and then share the packed form too.
NDArray shared_packing(std::vector<NDArray>& forms, const NDArray& packed) {
  for (const NDArray& form : forms) {
    if (form.dtype() == packed.dtype() && std::ranges::equal(form.shape(), packed.shape()) &&
        std::memcmp(form.data(), packed.data(), packed.bytes()) == 0) {
      return form;
    }
  }
  return forms.emplace_back(packed);
}

class Packer {
 public:
  Packer(Function& function, const Scheduler& schedule, Packings& packings) : function_(function), schedule_(schedule), packings_(packings) {}

  void pack(Block& block) {
    std::vector<Binding> bindings;
    for (Binding& binding : block.bindings) {
      for_each_block(binding, [&](Block& inner) { pack(inner); });
      if (const auto* constant = binding.as<node::Constant>()) constants_[binding.result.id] = constant->value;
      if (auto* call = std::get_if<node::CallTir>(&binding.node)) pack_call(binding, *call, bindings);
      bindings.push_back(std::move(binding));
    }
    block.bindings = std::move(bindings);
  }

 private:
  void pack_call(Binding& binding, node::CallTir& call, std::vector<Binding>& before) {
    if (std::holds_alternative<MapKernel>(call.kernel->body) || std::holds_alternative<LoopNest>(call.kernel->body)) return;
    std::vector<NDArray> packed;
    for (const Value arg : binding.args) packed.push_back(constants_[arg.id]);
    auto kernel = std::make_shared<Kernel>(*call.kernel);
    schedule_(*kernel, packed);
    call.kernel = std::move(kernel);
    for (size_t i = 0; i < packed.size(); ++i) {
      Value& arg = binding.args[i];
      if (packed[i].get() == constants_[arg.id].get()) continue;
      packed[i] = shared_packing(packings_[constants_[arg.id].data()], packed[i]);
      const std::string name = function_.values[arg.id].name;
      arg = function_.add_value(TensorType{packed[i].dtype(), to_shape(packed[i].shape())}, name);
      before.push_back({arg, node::Constant{std::move(packed[i])}, {}, binding.location});
    }
  }

  Function& function_;
  const Scheduler& schedule_;
  Packings& packings_;
  std::unordered_map<int, NDArray> constants_;
};

}  // namespace

void pack_weights(Module& module, const Scheduler& schedule) {
  Packings packings;
  for (Function& function : module.functions) Packer(function, schedule, packings).pack(function.body);
}

}  // namespace relay::compiler
