#pragma once

#include <cfenv>
#include <cstdint>

namespace relay {

/// While this lives, the thread rounds to nearest, keeps subnormals and traps nothing, whatever the host has
/// chosen: some libraries set other modes as they load. The host's mode is then restored.
class StandardFloatMode {
 public:
  StandardFloatMode() noexcept : changed_(!is_standard()) {
    if (changed_) [[unlikely]] {
      enter();
    }
  }
  ~StandardFloatMode() {
    if (changed_) [[unlikely]] {
      leave();
    }
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  /// The C library reads and prints numbers by the x87 unit's mode, so that counts too.
  static bool is_standard() {
    constexpr uint32_t kRaisedFlags = 0x3f;
    uint16_t x87_control = 0;
    asm volatile("fnstcw %0" : "=m"(x87_control));
    return (__builtin_ia32_stmxcsr() & ~kRaisedFlags) == 0x1f80 && x87_control == 0x37f;
  }
  void enter() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  void leave() { std::fesetenv(&saved_); }

  std::fenv_t saved_;
#elif defined(__aarch64__)
  // fesetenv() would leave the bits that flush float16 and that replace a NaN's payload.
  static uint64_t control() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
  static bool is_standard() { return control() == 0; }
  void enter() {
    saved_ = control();
    set_control(0);
  }
  void leave() const { set_control(saved_); }

  uint64_t saved_ = 0;
#endif
  bool changed_;
};

}  // namespace relay
