#include "compiler/passes/float_layers.h"

#include <fnmatch.h>

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {
namespace {

bool names_layer(const std::string& pattern, const Location& layer) {
  return fnmatch(("*" + pattern + "*").c_str(), layer_name(layer).c_str(), 0) == 0;
}

}  // namespace

std::string layer_name(const Location& location) {
  const std::string place = to_string(location);
  const size_t file_end = location.line() == 0 ? place.find(": ") : std::string::npos;
  return file_end != std::string::npos ? place.substr(file_end + 2) : place.substr(place.rfind('/') + 1);
}

bool FloatLayers::has(const Location& layer) const {
  return twins_.contains(layer.source) || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           return names_layer(pattern, layer);
         });
}

Location FloatLayers::exempt_twin_of(Location layer) {
  layer.source = *twins_.insert(std::make_shared<const Source>(layer_name(layer))).first;
  return {layer.source};
}

void FloatLayers::expect_all_used(const Module& module) const {
  for (const std::string& pattern : patterns_) {
    std::string example;
    const auto is_named = [&](const Function& function, const Binding& binding) {
      if (!is_heavy_call(function, binding)) return false;
      if (example.empty()) example = layer_name(binding.location);
      return names_layer(pattern, binding.location);
    };
    if (std::ranges::none_of(module.functions,
                             [&](const Function& function) { return has_binding(function, is_named); })) {
      fail("no product or convolution has {:?} in its name, so none can be kept float{}", pattern,
           example.empty() ? "" : "\n  the first is named: " + example);
    }
  }
}

void mark_float_kernels(Module& module, const FloatLayers& exempt) {
  for (Function& function : module.functions) {
    for_each_binding(function.body, [&](Binding& binding) {
      auto* call = std::get_if<node::CallTir>(&binding.node);
      if (call == nullptr || !is_contraction(*call->kernel) || !exempt.has(binding.location)) return;
      Kernel marked = *call->kernel;
      marked.stays_float32 = true;
      call->kernel = std::make_shared<const Kernel>(std::move(marked));
    });
  }
}

}  // namespace relay::compiler
