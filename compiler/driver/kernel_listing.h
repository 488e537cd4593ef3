#pragma once

#include <string>

#include "compiler/schedule/pack_panels.h"

namespace relay::compiler {

/// A kernel's description for people, with its schedule. Packing moves the weights, but a kernel keeps the
/// offsets that they had before, so this shows where the packed ones are instead.
std::string kernel_listing(const Kernel& kernel, const Target& target);

/// Where packed panels hold the weight of a depth and a column, in elements of the type that is stored.
Dim packed_offset(const PanelLayout& layout, const Dim& depth, const Dim& column);

}  // namespace relay::compiler
