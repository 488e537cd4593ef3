// A concatenation of many parts. A *row* is one position on the axes before the joined one, and a part's
// *width* is the number of its elements in a row. The parts are found through the kernel's tables of buffers
// and sizes, so the code is the same for any number of them.
//
//   for each part: its start in a row = the widths before it
//   in parallel, for each block of rows and each part:
//     for each row of the block: copy the part's elements

#include "compiler/llvm/builder/unit.h"
#include "compiler/llvm/generators.h"

namespace relay::compiler::codegen {
namespace {

/// A block of the output stays in the first-level cache until every part has been written to it.
constexpr int64_t kConcatBlockBytes = 16 << 10;
constexpr int64_t kCopiedBytesPerCycle = 8;

/// The last vector overlaps the one before it, so that no mask is needed.
void copy_run(Pointer from, Pointer to, Value count, int lanes) {
  when(
      count < lanes, [&] { loop(count, [&](Value at) { (to + at).store((from + at).load()); }); },
      [&] {
        const Value last = count - lanes;
        loop(0, last, lanes, [&](Value at) { (to + at).store((from + at).load(lanes)); });
        (to + last).store((from + last).load(lanes));
      });
}

}  // namespace

void generate(Scope& scope, const ConcatKernel& concat) {
  const KernelCode& code = scope.code();
  const Buffer& whole = code.kernel().outputs()[0];
  const std::span shape(whole.shape);
  const DType dtype = whole.dtype == DType::Bool ? DType::UInt8 : whole.dtype;
  const int64_t element_bytes = size_of(dtype);
  const int lanes = static_cast<int>(code.target().lanes * int64_t{sizeof(float)} / element_bytes);
  const int64_t parts = code.kernel().input_count;
  const Value rows = scope.emit(product(shape.first(concat.axis)));
  const Value inner = scope.emit(product(shape.subspan(concat.axis + 1)));
  const Value row_width = scope.emit(shape[concat.axis]) * inner;
  const Pointer buffers = Unit::current().function().buffers;
  const Pointer lengths = Unit::current().function().sizes;
  const Pointer output = code.buffer(code.output_slot()).as(dtype);

  const Pointer starts = scratch(DType::Int64, parts + 1);
  starts.store(0);
  loop(parts, [&](Value part) {
    (starts + (part + 1)).store((starts + part).load() + (lengths + part).load() * inner);
  });

  const Value block_rows = max(Value(kConcatBlockBytes / element_bytes) / max(row_width, 1), 1);
  const Value blocks = select(row_width > 0, (rows + block_rows - 1) / block_rows, 0);
  const Value cycles = rows * row_width * element_bytes / kCopiedBytesPerCycle;
  parallel_ranges(blocks * parts, cycles, [&](Value begin, Value end, Value /*worker*/) {
    const Variable first_row(begin / parts * block_rows);
    const Variable part(begin % parts);
    loop(begin, end, 1, [&](Value /*piece*/) {
      const Value start = (starts + part.get()).load();
      const Value width = (starts + (part.get() + 1)).load() - start;
      const Pointer input = load_pointer(buffers + part.get(), dtype);
      loop(first_row.get(), min(first_row.get() + block_rows, rows), 1, [&](Value row) {
        copy_run(input + row * width, output + (row * row_width + start), width, lanes);
      });
      const Value ends_block = part.get() == parts - 1;
      first_row.set(first_row.get() + select(ends_block, block_rows, 0));
      part.set(select(ends_block, 0, part.get() + 1));
    });
  });
}

}  // namespace relay::compiler::codegen
