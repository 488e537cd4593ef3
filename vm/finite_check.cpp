#include "vm/finite_check.h"

#include <algorithm>
#include <cmath>

#include "runtime/wording.h"
#include "vm/buffer_shapes.h"
#include "vm/elements.h"
#include "vm/opcodes.h"

namespace relay {
namespace {

/// The index of the first element that the check refuses, and how many it does.
struct Refused {
  int64_t first = 0;
  int64_t count = 0;
};

Refused find_refused(NumberCheck check, const NDArray& tensor) {
  Refused refused;
  for (int64_t i = is_float(tensor.dtype()) ? tensor.size() : 0; i-- > 0;) {
    const double value = element_as_double(tensor, i);
    if (check == NumberCheck::Finite ? !std::isfinite(value) : std::isnan(value))
      refused = {i, refused.count + 1};
  }
  return refused;
}

std::string_view kind_of_number(const NDArray& tensor, int64_t index) {
  return std::isnan(element_as_double(tensor, index)) ? "a NaN" : "an infinity";
}

std::string position_text(std::span<const int64_t> shape, int64_t index) {
  std::vector<int64_t> position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return "[" + comma_separated(position) + "]";
}

/// Null if the memory is shorter, as where this CPU's kernels pack a weight otherwise than the file's first.
NDArray buffer_of(const FinishedKernel& kernel, size_t slot) {
  const BufferType& type = kernel.info.buffers[slot];
  const std::vector<int64_t> shape = shape_of(type, kernel.sizes);
  const std::span<const std::byte> memory = kernel.memory_of(kernel.operands[slot]);
  if (memory.size() < static_cast<size_t>(element_count(shape)) * size_of(type.dtype)) return nullptr;
  return NDArray::view(nullptr, memory.data(), type.dtype, shape);
}

/// A line for each input that holds such a number already. No earlier kernel made it.
std::string blame_inputs(NumberCheck check, const Program& program, const FinishedKernel& kernel) {
  std::string lines;
  for (size_t slot = 0; slot < kernel.info.inputs; ++slot) {
    const NDArray input = buffer_of(kernel, slot);
    const Refused refused = input ? find_refused(check, input) : Refused{};
    const auto outputs = kernel.operands.subspan(kernel.info.inputs);
    if (refused.count == 0 || std::ranges::count(outputs, kernel.operands[slot]) != 0) continue;
    const Operand operand{kernel.operands[slot]};
    std::string what = fmt::format("its input {}", slot + 1);
    if (operand.kind() == Operand::Kind::Constant) {
      const std::string_view name = constant_name(program, operand.index());
      what =
          name.empty() ? fmt::format("the constant c{}", operand.index()) : "the weight " + printable(name);
    }
    lines += fmt::format("\n  {} already holds {}", what, kind_of_number(input, refused.first));
  }
  return lines;
}

}  // namespace

void check_numbers(NumberCheck check, const Program& program, const uint32_t* pc,
                   const FinishedKernel& kernel) {
  for (size_t slot = kernel.info.inputs; slot < kernel.info.buffers.size(); ++slot) {
    const NDArray output = buffer_of(kernel, slot);
    const Refused refused = output ? find_refused(check, output) : Refused{};
    if (refused.count == 0) continue;
    const CodePlace place(program, pc);
    const std::vector<std::string> names = place.notes(CodeNote::Kind::Result);
    std::string text =
        fmt::format("the kernel k{} ({}) made {}\n  first at {} of {}{}, and in {} of its {} elements", pc[1],
                    printable(kernel.info.name), kind_of_number(output, refused.first),
                    position_text(output.shape(), refused.first),
                    names.size() == 1 ? "%" + printable(names[0]) + ": " : "",
                    format_tensor_type(output.dtype(), output.shape()), refused.count, output.size());
    text += blame_inputs(check, program, kernel);
    for (const std::string& other : place.notes(CodeNote::Kind::FusedPlace))
      text += "\n  the kernel also computes " + printable(other);
    throw Error(text);
  }
}

void check_number(NumberCheck check, Register value) {
  if (value.holds_object() || !is_float(value.dtype())) return;
  const NDArray scalar(to_object(value));
  if (find_refused(check, scalar).count != 0) fail("this made {}", kind_of_number(scalar, 0));
}

}  // namespace relay
