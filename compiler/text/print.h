#pragma once

#include <functional>
#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Where a listing puts the weights, unless they are small in total.
struct ListedWeights {
  enum class Place : uint8_t { InText, LeftOut, SideFile };

  Place place = Place::InText;
  /// The path of a .npz file to write. The text names it without its folder, so the two must stay together.
  std::string side_file;
};

/// The module as Relay text. That of a parsed or a typed module reads back with the same meaning, to the bit,
/// unless its weights are left out. A lowered module's is for people only: it shows each generated kernel's
/// description, or what `describe_kernel` gives for it.
std::string print_module(const Module& module, const ListedWeights& weights = {},
                         const std::function<std::string(const Kernel&)>& describe_kernel = {});

}  // namespace relay::compiler
