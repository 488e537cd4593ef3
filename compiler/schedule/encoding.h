#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/dtype.h"

namespace relay::compiler {

struct StoredWeights;
struct WeightMatrix;

namespace codegen {
class Value;
struct PanelRead;
}  // namespace codegen

/// A *panel* is the columns of the right operand that one tile covers, over the whole depth. It holds side
/// data, such as scales, and then a body of elements in the order of their use.
struct PanelGeometry {
  /// In columns.
  int width;
  /// As the micro-kernel has it.
  int step_depth;
  /// The depth of a *block*, which has its own side data for each column. 0 means the whole depth.
  int64_t block_depth = 0;

  /// Where an element is in a body that is laid out as (step, column, depth within the step).
  int64_t index_of(int64_t depth, int64_t column) const {
    if (step_depth == 1) return depth * width + column;
    return (depth / step_depth * width + column) * step_depth + depth % step_depth;
  }
};

/// A panel in the compiler's memory.
struct Panel : PanelGeometry {
  std::byte* side;
  std::byte* body;
};

/// How an operand of a product is stored. The encodings are in compiler/llvm/encodings.
struct Encoding {
  /// Tuning records hold it, and --weights may name it.
  std::string_view name;
  /// The element type of a buffer that holds it.
  DType stored;
  /// The type that it gives the micro-kernel.
  DType decoded;
  /// For each element.
  int bits;
  /// For each column of each block.
  int side_bytes = 0;
  /// The depth that is decoded at once. Blocks are multiples of it, and the whole is padded to one.
  int group_depth = 1;
  /// Whether many tiles had better share one decoded copy of a panel than each decode it.
  bool is_costly = false;

  /// Whether it can store these weights exactly, given blocks that match theirs.
  bool (*holds)(const StoredWeights& weights);
  /// Whether it can store them when rounding is allowed; `pack` is then given float32. May be null.
  bool (*approximates)(const StoredWeights& weights) = nullptr;
  /// Fills a panel of zeros from at most its width of columns.
  void (*pack)(const WeightMatrix& columns, const Panel& panel);
  /// The plain decoder, which says what a panel means.
  double (*unpack)(const Panel& panel, int64_t depth, int column);

  /// Emits the elements that one vector of columns has in one step.
  codegen::Value (*decode)(const codegen::PanelRead& read);
  /// Emits factors for those columns that `decode` left out, and that finished sums take instead. The whole
  /// depth is then one block. May be null.
  codegen::Value (*column_scales)(const codegen::PanelRead& read) = nullptr;
  /// Emits the stored form of elements that arrive at run time: activations, or weights that are inputs.
  /// Null for an encoding of constants alone.
  codegen::Value (*encode)(codegen::Value elements) = nullptr;

  /// For products in integers: the parts of (level - zero point) * scale, for one vector of columns.
  struct Levels {
    /// Four unsigned bytes for each column. A group has `n` such *quads*, and quad `in_group` holds the
    /// levels at the depths `in_group`, `in_group + n` and so on.
    codegen::Value (*quad)(const codegen::PanelRead& read);
    codegen::Value (*scales)(const codegen::PanelRead& read);
    /// As int32. Null if each is the middle level.
    codegen::Value (*zero_points)(const codegen::PanelRead& read);
  };
  std::optional<Levels> levels;
};

}  // namespace relay::compiler
