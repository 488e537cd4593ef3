#pragma once

#include <string>
#include <vector>

#include "vm/profile.h"
#include "vm/program.h"

namespace relay {

/// An instruction that calls a kernel, in the model's terms. A file of the first release has only the place.
struct SiteDescription {
  /// A line or an ONNX node, without the model's name if it is a node.
  std::string place;
  /// Those that the kernel computes besides.
  std::vector<std::string> fused_places;
  /// "(1, 128, 384) -> (1, 128, 1536)": of the inputs that are not constants, and of the results.
  std::string shapes;
};

SiteDescription describe(const Program& program, const KernelSite& site);

}  // namespace relay
