// Reads rows of an embedding table out of the weights of the product that is tied to it.
//
//   in parallel, for each index:
//     for each group of steps: decode it from the index's panel, and keep the index's column

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/panel_reader.h"
#include "compiler/llvm/generators.h"

namespace relay::compiler::codegen {
namespace {

constexpr int64_t kCyclesForAnElement = 4;

void copy_packed_column(Pointer to, Pointer packed, const PanelLayout& layout, Value column, int64_t depth) {
  const PanelReader reader(layout);
  const int group = layout.encoding.group_depth;
  const Pointer body = packed.as(DType::UInt8) + (column / layout.width * layout.bytes + layout.side_bytes);
  loop(0, depth, group, [&](Value step) {
    const Pointer floats = reader.as_elements(DType::Float32, body + step * reader.step_bytes(), step, group);
    loop(min(depth - step, group), [&](Value i) {
      (to + (step + i)).store((floats + (i * layout.width + column % layout.width)).load());
    });
  });
}

}  // namespace

void generate(Scope& scope, const ColumnsKernel& table) {
  const KernelCode& code = scope.code();
  const Shape& shape = code.kernel().outputs()[0].shape;
  const Value count = scope.emit(shape[0]);
  const int64_t depth = shape[1].constant_term();
  parallel_ranges(count, count * depth * kCyclesForAnElement, [&](Value begin, Value end, Value) {
    loop(begin, end, 1, [&](Value row) {
      const Value column = min(max((code.buffer(0) + row).load(), 0), table.columns - 1);
      const Pointer to = code.buffer(code.output_slot()) + row * depth;
      const auto* product = std::get_if<ProductSchedule>(code.kernel().schedule.get());
      if (product == nullptr)
        return loop(depth,
                    [&](Value i) { (to + i).store((code.buffer(1) + (i * table.columns + column)).load()); });
      const auto& unit = product->tile.micro_kernel.unit;
      const int64_t padded =
          round_up(depth, std::max(product->packing->encoding.group_depth, unit ? unit->steps : 1));
      copy_packed_column(to, code.buffer(1),
                         PanelLayout(*product->packing, product->tile, padded, table.columns, code.target()),
                         column, depth);
    });
  });
}

}  // namespace relay::compiler::codegen
