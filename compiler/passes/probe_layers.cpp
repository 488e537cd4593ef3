#include "compiler/passes/probe_layers.h"

#include "compiler/ir/var.h"
#include "compiler/passes/layer_weights.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

class LayerProber : public Rewriter {
 public:
  LayerProber(const Function& source, Builder& builder, FloatLayers& exempt, std::vector<LayerProbe>& probes)
      : Rewriter(source, builder), exempt_(exempt), probes_(probes) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const Var lowered(b, copy(binding, args));
    if (!is_heavy_call(source, binding) || !float_weights_of(b, args[1]) || exempt_.has(binding.location))
      return lowered;
    // Fusion would take a constant of equal elements for a number, and equal constants are stored once.
    const int64_t channels = lowered.dim(-1).constant().value_or(0);
    if (channels < 2) return lowered;
    const NDArray share = NDArray::zeros(DType::Float32, {channels});
    share.data_as<float>()[0] = -0x1.234567p-100F * static_cast<float>(probes_.size() + 1);
    probes_.push_back({layer_name(binding.location), share});

    b.set_location(exempt_.exempt_twin_of(binding.location));
    const Var exact(b, copy(binding, args));
    b.set_location(binding.location);
    return exact + (lowered - exact) * exact.with(b.constant(share));
  }

  FloatLayers& exempt_;
  std::vector<LayerProbe>& probes_;
};

}  // namespace

std::vector<LayerProbe> probe_layers(Module& module, FloatLayers& exempt) {
  std::vector<LayerProbe> probes;
  rewrite_module<LayerProber>(module, is_heavy_call, exempt, probes);
  return probes;
}

}  // namespace relay::compiler
