#pragma once

// How a matrix product, a convolution or an attention is carried out. Each struct serves one loop nest in
// compiler/llvm/contraction, whose sketch shows what the fields mean.

#include <optional>
#include <string>
#include <variant>

#include "compiler/schedule/encoding.h"
#include "compiler/schedule/micro_kernel.h"

namespace relay::compiler {

/// The sums that stay in registers: `rows` by `vectors` vectors of columns.
struct TileShape {
  MicroKernel micro_kernel;
  int rows = 1;
  int vectors = 1;
};

/// The form of weights that were laid out at compile time.
struct Packing {
  Encoding encoding;
  /// See PanelGeometry.
  int64_t block_depth = 0;
  /// Whether the encoding cannot hold the weights as the model stores them, and is given their float32
  /// values.
  bool is_from_float32 = false;
};

struct ProductSchedule {
  TileShape tile;
  /// The form of the left operand's rows, and of any panels that the kernel makes in scratch.
  Encoding activations;
  Encoding scratch_panels;
  /// None if the right operand is read as it is given.
  std::optional<Packing> packing;
  /// Whether a block of rows decodes packed weights once, into scratch, instead of in each of its tiles.
  bool decodes_once = false;
  /// The work is cut into blocks of at most this many rows, panels and steps of depth (0 for all of it).
  int64_t row_block = 1;
  int64_t panel_block = 1;
  int64_t depth_block = 0;
  /// Within a block, whether a tile of rows meets every panel in turn, or a panel meets every tile of rows.
  bool rows_outermost = false;
  /// A call with at most this many rows goes row by row instead.
  int most_single_rows = 0;
  /// Beside a matrix unit that takes floats in parts: the tile for the sums that the unit cannot do, and for
  /// a call with at most `most_vector_rows` rows. It reads the same panels.
  std::optional<TileShape> vector_tile;
  int most_vector_rows = 0;
  /// Whether a matrix unit takes the taps along a window's last axis as the channels of one tap. Few channels
  /// then fill its lines.
  bool joins_taps = false;
  /// If set, a call rounds its rows to int8 in blocks, and multiplies the weights' levels by this. Only a
  /// matrix unit is faster, from kMinRowsForUnitOverBlocks on.
  std::optional<BlockKernel> block_kernel;
};

inline constexpr int kMinRowsForUnitOverBlocks = 32;

/// A block of so many rows takes far longer to multiply than its weights take to decode.
inline constexpr int64_t kRowsToHideDecoding = 192;

/// Whether many tiles read the packed weights in place, instead of a copy that the kernel makes.
inline bool shares_packed_panels(const ProductSchedule& schedule) {
  return schedule.packing && !schedule.decodes_once;
}

/// Whether the depth may be taken in passes. Some encodings scale the finished sums of the whole depth.
inline bool may_cut_depth(const ProductSchedule& schedule) {
  return !shares_packed_panels(schedule) || schedule.packing->encoding.column_scales == nullptr ||
         schedule.tile.micro_kernel.unit;
}

/// Each row times the right operand in place.
struct RowByRowSchedule {
  MicroKernel micro_kernel;
};

struct DepthwiseSchedule {
  /// The neighbouring pixels that a tile computes.
  int pixels = 1;
  /// Whether the weights were transposed at compile time.
  bool packed = false;
};

struct WinogradSchedule {
  TileShape tile;
  /// The form of the untransformed weights.
  Packing packing;
  /// The side of a square of output pixels that is transformed at once: 2 or 4.
  int square = 4;
  /// The squares in a block.
  int64_t square_block = 1;
  /// The kernel transforms the weights of this many input channels at a time. With 0 they are stored
  /// transformed.
  int64_t channel_slice = 0;
};

struct AttentionSchedule {
  /// Its rows are positions, and its columns are queries.
  TileShape tile;
  int64_t panel_block = 1;
  int64_t position_block = 1;
  /// A matrix unit that takes floats in parts, for calls with many queries. The blocks serve it too.
  std::optional<MicroKernel> unit;
};

struct Schedule : std::variant<ProductSchedule, RowByRowSchedule, DepthwiseSchedule, WinogradSchedule,
                               AttentionSchedule> {
  using variant::variant;
};

/// The micro-kernel that does most of the work, or null.
const MicroKernel* micro_kernel_of(const Schedule& schedule);

/// One line. Equal kernels whose schedules have equal lines are the same code.
std::string to_string(const Schedule& schedule);

}  // namespace relay::compiler
