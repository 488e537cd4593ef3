// The instructions that check, allocate and read tensors, and call kernels.

#include <algorithm>
#include <cstring>

#include "runtime/wording.h"
#include "vm/machine.h"

namespace relay {
namespace {

/// Larger than any memory, and small enough that sums of such sizes cannot wrap unnoticed.
constexpr int64_t kMaxArenaBytes = int64_t{1} << 60;

NDArray own_tensor(Register value) {
  ObjectRef object = to_object(value);
  if (!object.is<NDArray>()) fail_operand("a tensor");
  return NDArray(std::move(object));
}

/// The tensor's block if it may grow to `bytes` where it is, or else null. One that is shared may only be
/// added to at its end, and only if no other tensor reaches further.
Ref<Storage> claim_room(const NDArray& tensor, size_t bytes, bool adds_at_end) {
  auto* storage = tensor.owner().as<Storage>();
  if (storage == nullptr || bytes == 0) return nullptr;
  const auto start = static_cast<size_t>(tensor.data_as<std::byte>() - storage->data());
  if (!tensor.is_sole_owner())
    return adds_at_end ? storage->claim(start + tensor.bytes(), start + bytes) : nullptr;
  if (bytes > storage->bytes() - start) return nullptr;
  storage->set_used(start + bytes);
  return Ref<Storage>::share(storage);
}

/// Whether it was kept by an earlier call, and is at the start of its growth or has grown before.
bool is_growing_state(const NDArray& tensor) {
  const auto* storage = tensor.owner().as<Storage>();
  const Object& memory = tensor.owner() ? *tensor.owner().get() : *tensor.get();
  return memory.has(Object::Mark::Kept) &&
         (tensor.size() == 0 || (storage != nullptr && storage->is_growing()));
}

/// A tensor that is appended to will be again, so a new block has room to spare. State that lasts from call
/// to call may grow for a long time, and gets address space for that.
Ref<Storage> growing_block(const NDArray& head, size_t bytes, bool adds_at_end) {
  constexpr size_t kReservedBytes = size_t{256} << 20;
  Ref<Storage> block;
  if (adds_at_end && bytes != 0 && is_growing_state(head))
    block = Storage::reserve(std::max(kReservedBytes, 4 * bytes));
  if (!block) block = Storage::allocate(bytes + (bytes / 2));
  block->set_used(bytes);
  return block;
}

}  // namespace

std::span<const int64_t> Machine::integers_at(Register* registers, Code& pc) {
  const uint32_t count = *pc++;
  int64_t* values = sizes.data();
  for (uint32_t i = 0; i < count; ++i) values[i] = integer_at(registers, *pc++);
  return {values, count};
}

std::span<const std::byte> Machine::buffer_at(Register* registers, uint32_t word) const {
  const Operand operand{word};
  if (operand.kind() == Operand::Kind::Arena || operand.kind() == Operand::Kind::ArenaAt) {
    const size_t offset = operand.kind() == Operand::Kind::Arena ? operand.index() * Operand::kArenaUnit
                                                                 : registers[operand.index()].bits;
    if (offset > arena.size()) fail_operand("a place inside the arena");
    return {arena.data() + offset, arena.size() - offset};
  }
  const Register& slot =
      (operand.kind() == Operand::Kind::Constant ? linked.constants.data() : registers)[operand.index()];
  if (!slot.holds_object()) return std::as_bytes(std::span(&slot.bits, 1));
  const auto& tensor = object_in<NDArray::Container>(slot, Tag::Tensor);
  return {static_cast<const std::byte*>(tensor.data()), tensor.bytes()};
}

Code Machine::check_shape(Register* registers, Code pc) {
  const auto shape = object_in<NDArray::Container>(at(registers, pc[1]), Tag::Tensor).shape();
  pc += 2;
  const auto expected = integers_at(registers, pc);
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == Dimension::kAny || size == wanted; };
  if (std::equal(shape.begin(), shape.end(), expected.begin(), expected.end(), fits)) return pc;
  const auto show = [](int64_t size) { return size == Dimension::kAny ? "?" : std::to_string(size); };
  fail("a tensor has shape {} where its type says ({}{})", format_shape(shape),
       comma_separated(expected, show), expected.size() == 1 ? "," : "");
}

Code Machine::arena_extend(Register* registers, Code pc) {
  const Code offsets = pc + 2;
  pc = offsets + pc[1];
  const auto requests = integers_at(registers, pc);
  auto end = static_cast<int64_t>(arena.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    at(registers, offsets[i]).assign({end, tag_of(DType::Int64)});
    // A negative size belongs to a tensor that a later check refuses.
    const int64_t bytes = std::max<int64_t>(requests[i], 0);
    if (bytes > kMaxArenaBytes - end) fail("out of memory: cannot allocate {} bytes", bytes);
    end += bytes + (-bytes & (Operand::kArenaUnit - 1));
  }
  arena.resize(static_cast<size_t>(end));
  return pc;
}

Code Machine::allocate(Register* registers, Code pc) {
  Code next = pc + 3;
  NDArray tensor = NDArray::empty(static_cast<DType>(pc[2]), integers_at(registers, next));
  at(registers, pc[1]).assign(Register::holding(tensor.detach(), Tag::Tensor));
  return next;
}

Code Machine::reshape(Register* registers, Code pc) {
  Code next = pc + 3;
  const auto shape = integers_at(registers, next);
  at(registers, pc[1]).assign(to_register(own_tensor(value_at(registers, pc[2])).reshaped(shape)));
  return next;
}

Code Machine::append(Register* registers, Code pc) {
  const size_t axis = pc[4];
  const int64_t added = integer_at(registers, pc[5]);
  const NDArray head = own_tensor(value_at(registers, pc[2]));
  const std::span<const std::byte> tail = buffer_at(registers, pc[3]);
  if (axis >= head.shape().size() || added < 0) fail_operand("an axis of the tensor, and a length");

  if (sizes.size() < head.shape().size()) sizes.resize(head.shape().size());
  const std::span<int64_t> shape(sizes.data(), head.shape().size());
  std::copy(head.shape().begin(), head.shape().end(), shape.begin());
  if (__builtin_add_overflow(shape[axis], added, &shape[axis])) fail("a size does not fit in 64 bits");
  const size_t bytes = static_cast<size_t>(element_count(shape)) * size_of(head.dtype());
  if (tail.size() < bytes - head.bytes()) fail_operand("a longer buffer");

  const auto rows = static_cast<size_t>(element_count(shape.first(axis)));
  Ref<Storage> room = claim_room(head, bytes, rows == 1);
  NDArray result = room ? NDArray::view(ObjectRef(std::move(room)), head.data(), head.dtype(), shape)
                        : NDArray::view(growing_block(head, bytes, rows == 1), 0, head.dtype(), shape);
  if (bytes != 0) {
    const size_t head_row = head.bytes() / rows;
    const size_t tail_row = (bytes / rows) - head_row;
    // From the last row, since in place each moves up over those after it. The first stays where it is.
    for (size_t row = rows; row-- > 0;) {
      std::byte* to = result.data_as<std::byte>() + (row * (head_row + tail_row));
      const std::byte* from = head.data_as<std::byte>() + (row * head_row);
      if (to != from && head_row != 0) std::memmove(to, from, head_row);
      std::copy_n(tail.data() + (row * tail_row), tail_row, to + head_row);
      note_copy((to != from ? head_row : 0) + tail_row);
    }
  }
  at(registers, pc[1]).assign(Register::holding(result.detach(), Tag::Tensor));
  return pc + 6;
}

Code Machine::first_rows(Register* registers, Code pc) {
  const int64_t rows = integer_at(registers, pc[3]);
  const NDArray whole = own_tensor(value_at(registers, pc[2]));
  if (whole.rank() == 0 || rows < 0 || rows > whole.shape()[0]) fail_operand("a tensor with so many rows");
  std::vector<int64_t> shape(whole.shape().begin(), whole.shape().end());
  shape[0] = rows;
  at(registers, pc[1]).assign(to_register(NDArray::view(whole, whole.data(), whole.dtype(), shape)));
  return pc + 4;
}

Register Machine::writable(NDArray tensor, bool may_overwrite) {
  if (!may_overwrite) {
    tensor = tensor.clone();
    note_copy(tensor.bytes());
  }
  return Register::holding(tensor.detach(), Tag::Tensor);
}

Code Machine::unshare(Register* registers, Code pc) {
  NDArray tensor = own_tensor(value_at(registers, pc[2]));
  const bool is_alone = tensor.is_sole_owner();
  at(registers, pc[1]).assign(writable(std::move(tensor), is_alone));
  return pc + 3;
}

Code Machine::ref_unshare(Register* registers, Code pc) {
  const Reference& cell = object_in<Reference>(at(registers, pc[3]), Tag::Reference);
  NDArray tensor = own_tensor(value_at(registers, pc[2]));
  NDArray::Container* const object = tensor.get();
  // If the cell holds it, the cell's count stands in for ours during the test.
  if (cell.read().get() == object) tensor = nullptr;
  const bool is_alone = object->is_sole_owner();
  if (!tensor) tensor = NDArray(ObjectRef::share(object));
  at(registers, pc[1]).assign(writable(std::move(tensor), is_alone));
  return pc + 4;
}

Code Machine::element(Register* registers, Code pc) {
  const auto dtype = static_cast<DType>(pc[2]);
  const std::span<const std::byte> buffer = buffer_at(registers, pc[3]);
  const auto index = static_cast<size_t>(integer_at(registers, pc[4]));
  const size_t width = size_of(dtype);
  if (index >= buffer.size() || index * width + width > buffer.size()) {
    fail("index {} is out of range for {} elements", static_cast<int64_t>(index), buffer.size() / width);
  }
  at(registers, pc[1]).assign(load_scalar(dtype, buffer.data() + (index * width)));
  return pc + 5;
}

Code Machine::store(Register* registers, Code pc) {
  const size_t width = size_of(static_cast<DType>(pc[1]));
  const std::span<const std::byte> buffer = buffer_at(registers, pc[2]);
  const Operand::Kind kind = Operand{pc[2]}.kind();
  if (kind == Operand::Kind::Constant ||
      (kind == Operand::Kind::Register &&
       !object_in<NDArray::Container>(at(registers, pc[2]), Tag::Tensor).is_sole_owner())) {
    fail_operand("a buffer that may be written");
  }
  pc += 3;
  const auto values = integers_at(registers, pc);
  if (values.size() * width > buffer.size()) fail_operand("a longer buffer");
  auto* next = const_cast<std::byte*>(buffer.data());
  for (const int64_t& value : values)
    next = std::copy_n(reinterpret_cast<const std::byte*>(&value), width, next);
  return pc;
}

Code Machine::call_kernel(Register* registers, Code pc) {
  const uint32_t kernel = pc[1];
  const uint32_t count = pc[2];
  void** pointers = buffers.data();
  pc += 3;
  for (uint32_t i = 0; i < count; ++i) {
    const Operand operand{*pc++};
    if (operand.kind() == Operand::Kind::Arena) {
      pointers[i] = arena.data() + (operand.index() * Operand::kArenaUnit);
    } else if (operand.kind() == Operand::Kind::Constant) {
      pointers[i] = linked.constant_data[operand.index()];
    } else if (Register& slot = registers[operand.index()]; operand.kind() == Operand::Kind::ArenaAt) {
      pointers[i] = arena.data() + slot.bits;
    } else {
      pointers[i] =
          slot.holds_object() ? object_in<NDArray::Container>(slot, Tag::Tensor).data() : &slot.bits;
    }
  }
  const int32_t status = linked.kernels[kernel](pointers, integers_at(registers, pc).data(), &host);
  if (status != kKernelOk || host.stop.load(std::memory_order_relaxed) != Stop::No) [[unlikely]] {
    fail_kernel(kernel, status);
  }
  return pc;
}

}  // namespace relay
