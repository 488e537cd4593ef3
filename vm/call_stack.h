#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/storage.h"
#include "vm/program.h"
#include "vm/register.h"

namespace relay {

/// Where a caller goes on. The callee's registers start where the caller's end.
struct Frame {
  const uint32_t* resume;  ///< Just after the call, whose last word is its destination. Null for the host.
  Register* registers;
};

/// The registers of every active call in one block, and their frames in another. Growing moves them.
///
/// Compiled code leaves no object behind in a frame that it returns from. Code that does only delays the
/// object's release, since every write releases what it replaces.
class CallStack {
 public:
  CallStack() = default;
  ~CallStack() { clear(); }
  CallStack(const CallStack&) = delete;
  CallStack& operator=(const CallStack&) = delete;

  /// Starts a run with the host's frame and room for `count` registers, and returns the first.
  Register* start(size_t count, int64_t max_depth);

  /// Makes room for one more frame. Throws Error at the limit on depth.
  void grow_frames();
  /// Makes room for `count` registers from `top`, and returns where `registers` have moved to.
  Register* grow_registers(Register* registers, size_t count);

  /// Releases every register's object, and the memory.
  void clear();
  /// Clears the stack if a deep recursion has left it large.
  void trim();

  /// "file:line:column: error: cause" and the calls that led to `pc`, innermost first.
  std::string describe_failure(const Program& program, const uint32_t* pc, std::string_view cause) const;

  // The dispatch loop's working state.
  Frame* next_frame = nullptr;
  Frame* frames_end = nullptr;
  Register* top = nullptr;  ///< The end of the running function's registers.
  Register* registers_end = nullptr;

 private:
  Frame* first_frame() const { return reinterpret_cast<Frame*>(frames_->data()); }
  Register* first_register() const { return reinterpret_cast<Register*>(registers_->data()); }
  void limit_frames();

  Ref<Storage> frames_;
  Ref<Storage> registers_;
  size_t max_depth_ = 0;
};

}  // namespace relay
