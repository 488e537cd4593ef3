#include "vm/call_stack.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/error.h"

namespace relay {
namespace {

constexpr size_t kFirstFrames = 64;
constexpr size_t kFirstRegisters = 256;
constexpr size_t kKeptBytes = size_t{4} << 20;

/// A long call stack shows this many lines from each end.
constexpr size_t kShownCalls = 8;

const FunctionInfo& function_at(const Program& program, const uint32_t* pc) {
  for (const FunctionInfo& function : program.functions) {
    const uint32_t* code = function.code.data();
    if (!std::less()(pc, code) && std::less()(pc, code + function.code.size())) return function;
  }
  internal_error("an instruction is in no function");
}

/// "model.relay:14:9", or nothing if it is not known.
std::string source_at(const Program& program, const FunctionInfo& function, const uint32_t* pc) {
  const CodeLocation* found = nullptr;
  for (const CodeLocation& location : function.locations) {
    if (location.offset <= pc - function.code.data()) found = &location;
  }
  if (found == nullptr) return {};
  const std::string& source = program.strings[found->source];
  return found->line == 0 ? source : fmt::format("{}:{}:{}", source, found->line, found->column);
}

std::string describe_calls(const Program& program, const uint32_t* pc, size_t repeats) {
  const FunctionInfo& function = function_at(program, pc);
  std::string text = "\n  in @" + function.name;
  if (const std::string source = source_at(program, function, pc); !source.empty()) text += " at " + source;
  if (repeats > 1) text += fmt::format(" ({} times)", repeats);
  return text;
}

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
  if (depth >= max_depth_) {
    fail(
        "the call depth limit of {} is exceeded\n  if the recursion does end, raise it with --max-call-depth",
        max_depth_);
  }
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
  const std::string source = source_at(program, function_at(program, pc), pc);
  std::string text = source.empty() ? std::string(cause) : fmt::format("{}: error: {}", source, cause);

  struct Run {
    const uint32_t* pc;
    size_t repeats;
  };
  std::vector<Run> runs = {{pc, 1}};
  size_t hidden = 0;
  for (const Frame* frame = next_frame - 1; frame != first_frame(); --frame) {
    if (runs.back().pc == frame->resume - 1) {
      ++runs.back().repeats;
      continue;
    }
    if (runs.size() == 2 * kShownCalls) {
      hidden += runs[kShownCalls].repeats;
      runs.erase(runs.begin() + kShownCalls);
    }
    runs.push_back({frame->resume - 1, 1});
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    if (i == kShownCalls && hidden != 0) text += fmt::format("\n  ... {} more calls ...", hidden);
    text += describe_calls(program, runs[i].pc, runs[i].repeats);
  }
  return text;
}

}  // namespace relay
