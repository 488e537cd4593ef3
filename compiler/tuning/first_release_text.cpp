#include "compiler/tuning/first_release_text.h"

#include <fmt/core.h>

#include "compiler/support/overloaded.h"

namespace relay::compiler {
namespace {

/// Every method had the same fields.
struct StoredFields {
  std::string_view method;
  int rows;
  int vectors = 1;
  int64_t row_block = 1;
  int64_t panel_block = 1;
  int64_t depth_block = 0;
  bool rows_outermost = false;
  int square = 0;
  std::string_view weights = "unpacked";
};

std::string line_of(const StoredFields& fields) {
  return fmt::format("{} tile {} {} block {} {} {} {}-outermost winograd {} weights {}", fields.method,
                     fields.rows, fields.vectors, fields.row_block, fields.panel_block, fields.depth_block,
                     fields.rows_outermost ? "rows" : "panels", fields.square, fields.weights);
}

std::string_view weights_word(const ProductSchedule& product) {
  if (!product.packing) return "unpacked";
  if (product.tile.micro_kernel.weight_limit != 0) return "bytes";
  const Encoding& encoding = product.packing->encoding;
  return encoding.stored == encoding.decoded ? "plain" : encoding.name;
}

std::string first_release_text(const Schedule& schedule) {
  // The text names no micro-kernel, so such a tile would be mistaken for an ordinary one.
  const auto* tiled = std::get_if<ProductSchedule>(&schedule);
  if (tiled != nullptr && (tiled->tile.micro_kernel.only_columns != 0 || tiled->tile.micro_kernel.unit ||
                           tiled->tile.micro_kernel.rounds || tiled->block_kernel))
    return {};
  if (const auto* attention = std::get_if<AttentionSchedule>(&schedule); attention && attention->unit)
    return {};
  return std::visit(Overloaded{[](const ProductSchedule& product) {
                                 return line_of({"product", product.tile.rows, product.tile.vectors,
                                                 product.row_block, product.panel_block, product.depth_block,
                                                 product.rows_outermost, 0, weights_word(product)});
                               },
                               [](const DepthwiseSchedule& depthwise) {
                                 return line_of({.method = "depthwise",
                                                 .rows = depthwise.pixels,
                                                 .weights = depthwise.packed ? "plain" : "unpacked"});
                               },
                               [](const WinogradSchedule& winograd) {
                                 return line_of({"winograd", winograd.tile.rows, winograd.tile.vectors,
                                                 winograd.square_block, 1, winograd.channel_slice, false,
                                                 winograd.square, "plain"});
                               },
                               [](const AttentionSchedule& attention) {
                                 return line_of({"attention", attention.tile.rows, attention.tile.vectors, 1,
                                                 attention.panel_block, attention.position_block});
                               },
                               [](const RowByRowSchedule&) { return std::string(); }},
                    schedule);
}

}  // namespace

bool is_first_release_text(std::string_view text, const Schedule& schedule) {
  // That release planned such a kernel as a product, and then ignored the plan's tile and blocks.
  if (std::holds_alternative<RowByRowSchedule>(schedule))
    return text.starts_with("product tile ") && text.ends_with(" weights unpacked");
  return text == first_release_text(schedule);
}

}  // namespace relay::compiler
