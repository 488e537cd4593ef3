#include "compiler/schedule/schedule.h"

#include <fmt/core.h>

#include "compiler/support/overloaded.h"

namespace relay::compiler {
namespace {

std::string words_for(const TileShape& tile) {
  return fmt::format("{} {}x{}", tile.micro_kernel.name, tile.rows, tile.vectors);
}

std::string words_for(const Packing& packing) {
  const std::string name(packing.encoding.name);
  return packing.block_depth == 0 ? name : fmt::format("{}/{}", name, packing.block_depth);
}

std::string words_for(const ProductSchedule& product) {
  return fmt::format(
      "product {} blocks {} {} {} {}-outermost weights {}{}{}{}", words_for(product.tile), product.row_block,
      product.panel_block, product.depth_block, product.rows_outermost ? "rows" : "panels",
      product.packing ? words_for(*product.packing) : "unpacked", product.decodes_once ? " decoded once" : "",
      product.joins_taps ? " taps joined" : "",
      product.block_kernel ? fmt::format(" rounded rows on {}", product.block_kernel->name) : "");
}

std::string words_for(const RowByRowSchedule& rows) {
  return fmt::format("row-by-row {}", rows.micro_kernel.name);
}

std::string words_for(const DepthwiseSchedule& depthwise) {
  return fmt::format("depthwise {} weights {}", depthwise.pixels, depthwise.packed ? "packed" : "unpacked");
}

std::string words_for(const WinogradSchedule& winograd) {
  return fmt::format("winograd {} square {} blocks {} {} weights {}", words_for(winograd.tile),
                     winograd.square, winograd.square_block, winograd.channel_slice,
                     words_for(winograd.packing));
}

std::string words_for(const AttentionSchedule& attention) {
  return fmt::format("attention {} blocks {} {}{}", words_for(attention.tile), attention.panel_block,
                     attention.position_block,
                     attention.unit ? fmt::format(" on {}", attention.unit->name) : "");
}

}  // namespace

const MicroKernel* micro_kernel_of(const Schedule& schedule) {
  using Found = const MicroKernel*;
  return std::visit(Overloaded{[](const RowByRowSchedule& rows) -> Found { return &rows.micro_kernel; },
                               [](const DepthwiseSchedule&) -> Found { return nullptr; },
                               [](const AttentionSchedule& attention) -> Found {
                                 return attention.unit ? &*attention.unit : &attention.tile.micro_kernel;
                               },
                               [](const auto& tiled) -> Found { return &tiled.tile.micro_kernel; }},
                    schedule);
}

std::string to_string(const Schedule& schedule) {
  return std::visit([](const auto& nest) { return words_for(nest); }, schedule);
}

}  // namespace relay::compiler
