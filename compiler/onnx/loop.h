#pragma once

#include "compiler/ir/loop.h"
#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// As `build_loop`, but ranks may change between trips too, and the state may hold sequences and optionals.
/// `declared_rows` shape the stacks if there is no trip.
LoopResult build_node_loop(const NodeCall& call, const std::optional<Dim>& limit, Var start,
                           const Vars& initial, const LoopBody& body,
                           std::span<const Declaration> declared_rows = {});

}  // namespace relay::compiler::onnx
