#pragma once

// How a matrix product, a convolution or an attention is carried out: tiles, blocks and the weights' form.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernels/target.h"
#include "compiler/tir/kernel.h"
#include "runtime/ndarray.h"

namespace relay::compiler {

/// How constant float32 weights are stored. The arithmetic is float32 in each case.
enum class WeightFormat : uint8_t {
  Float32,
  BFloat16,
  Int8,  // with one scale for each output channel
};

struct ScheduleOptions {
  WeightFormat weights = WeightFormat::Float32;
  /// Below 2, a convolution is always summed term by term, never through Winograd's transform.
  int optimization_level = 3;
};

struct Schedule {
  enum class Method : uint8_t { Product, Depthwise, Winograd, Attention };

  Method method = Method::Product;
  /// The register tile is `rows` by `vectors`. A panel is a strip of the right operand, one tile wide.
  int rows = 1;
  int vectors = 1;
  /// The work is cut into blocks of at most this many rows, panels and steps of depth (0 for all of it).
  int64_t row_block = 1;
  int64_t panel_block = 1;
  int64_t depth_block = 0;
  /// Within a block, whether a tile of rows meets every panel in turn, or a panel meets every tile of rows.
  bool rows_outermost = false;
  /// The side of a Winograd output tile. With a depth block, the kernel transforms the weights itself, that
  /// many channels at a time; without, they are stored transformed.
  int winograd_tile = 0;
  /// Whether the weights were laid out at compile time, and if so how they are stored.
  bool packed = false;
  WeightFormat format = WeightFormat::Float32;
  /// Whether uint8 is multiplied by int8 four bytes at a time. The instruction saturates at 16 bits, so this
  /// is only for packed weights that are too small to get there.
  bool byte_products = false;

  bool operator==(const Schedule&) const = default;
};

/// Whether a MatMulKernel or a ConvolutionKernel may have these types.
bool has_contraction_generator(DType left, DType right, DType accumulator);

// Below, `constants` has an entry for each input: its value if that is known at compile time, or else null.

/// Gives the kernel its default schedule; see apply_schedule. Leaves maps and loop nests as they are.
void schedule_kernel(Kernel& kernel, std::span<NDArray> constants, const Target& target,
                     const ScheduleOptions& options = {});

/// The schedules that are worth timing for a kernel that has none yet, the default first. Maps and loop nests
/// have none.
std::vector<Schedule> candidate_schedules(const Kernel& kernel, std::span<const NDArray> constants,
                                          const Target& target, const ScheduleOptions& options = {});

/// Sets kernel.schedule to one of its candidates. If that packs the weights, it replaces their entry in
/// `constants` with a new tensor, and changes the kernel's buffer to match. The slots and the sizes stay.
void apply_schedule(Kernel& kernel, const Schedule& schedule, std::span<NDArray> constants,
                    const Target& target);

/// One line, which parse_schedule reads back.
std::string to_string(const Schedule& schedule);
std::optional<Schedule> parse_schedule(std::string_view text);

}  // namespace relay::compiler
