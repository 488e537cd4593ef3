#pragma once

// A *layer* is a matrix product or a convolution. --compute lowers the precision of all but these.

#include <set>
#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// An ONNX node's operator and name, as in `Conv 'stem'`, or a place in Relay text, as in `model.relay:14:9`.
std::string layer_name(const Location& location);

class FloatLayers {
 public:
  /// A pattern exempts each layer whose name holds it. `*`, `?` and `[...]` are wildcards, as in a shell.
  explicit FloatLayers(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  bool has(const Location& layer) const;
  /// The same place, for a layer that is exempt whatever its name.
  Location exempt_twin_of(Location layer);
  /// Throws an Error if some pattern names no layer of the module.
  void expect_all_used(const Module& module) const;

 private:
  std::vector<std::string> patterns_;
  std::set<std::shared_ptr<const Source>> twins_;
};

/// Sets Kernel::stays_float32 in a fused module.
void mark_float_kernels(Module& module, const FloatLayers& exempt);

}  // namespace relay::compiler
