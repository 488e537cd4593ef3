#include "vm/call_stack.h"

#include <algorithm>
#include <memory>

#include "runtime/error.h"
#include "vm/code_places.h"
#include "vm/failure_report.h"

namespace relay {
namespace {

constexpr size_t kFirstFrames = 64;
constexpr size_t kFirstRegisters = 256;
constexpr size_t kKeptBytes = size_t{4} << 20;

}  // namespace

Register* CallStack::start(size_t count, int64_t max_depth) {
  if (!registers_) {
    frames_ = Storage::allocate(kFirstFrames * sizeof(Frame));
    registers_ = Storage::allocate(kFirstRegisters * sizeof(Register));
    registers_end = std::uninitialized_default_construct_n(first_register(), kFirstRegisters);
  }
  max_depth_ = static_cast<size_t>(max_depth);
  limit_frames();
  next_frame = first_frame();
  top = first_register();
  if (count > static_cast<size_t>(registers_end - top)) grow_registers(top, count);
  *next_frame++ = {nullptr, top};
  return std::exchange(top, top + count);
}

void CallStack::limit_frames() {
  frames_end = first_frame() + std::min(frames_->bytes() / sizeof(Frame), max_depth_);
}

void CallStack::grow_frames() {
  const auto depth = static_cast<size_t>(next_frame - first_frame());
  if (depth >= max_depth_) fail_call_depth(max_depth_);
  Ref<Storage> grown = Storage::allocate(std::min(2 * depth, max_depth_) * sizeof(Frame));
  next_frame = std::copy(first_frame(), next_frame, reinterpret_cast<Frame*>(grown->data()));
  frames_ = std::move(grown);
  limit_frames();
}

Register* CallStack::grow_registers(Register* registers, size_t count) {
  Register* old = first_register();
  const auto size = static_cast<size_t>(registers_end - old);
  const size_t capacity = std::max(size + (size / 2), static_cast<size_t>(top - old) + count);
  Ref<Storage> grown = Storage::allocate(capacity * sizeof(Register));
  auto* first = reinterpret_cast<Register*>(grown->data());
  registers_end =
      std::uninitialized_default_construct_n(std::uninitialized_copy_n(old, size, first), capacity - size);
  for (Frame* frame = first_frame(); frame != next_frame; ++frame)
    frame->registers = first + (frame->registers - old);
  top = first + (top - old);
  registers = first + (registers - old);
  registers_ = std::move(grown);
  return registers;
}

void CallStack::clear() {
  if (!registers_) return;
  for (Register* slot = first_register(); slot != registers_end; ++slot) slot->clear();
  registers_ = nullptr;
  frames_ = nullptr;
}

void CallStack::trim() {
  if (registers_ && registers_->bytes() + frames_->bytes() > kKeptBytes) clear();
}

std::string CallStack::describe_failure(const Program& program, const uint32_t* pc,
                                        std::string_view cause) const {
  FailureReport report;
  report.add_frame(pc);
  for (const Frame* frame = next_frame - 1; frame != first_frame(); --frame)
    report.add_frame(frame->resume - 1);
  return report.describe(
      cause, [&](const void* at) { return CodePlace(program, static_cast<const uint32_t*>(at)).calls(); });
}

}  // namespace relay
