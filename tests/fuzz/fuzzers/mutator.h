#pragma once

// What the mutators that know a format share.

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

/// libFuzzer's own changes to bytes.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace relay::fuzz {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  size_t below(size_t count) { return engine_() % count; }

  /// Small as an axis is, or at the edge of a type's range.
  int64_t integer() {
    if (below(3) != 0) return static_cast<int64_t>(below(12)) - 4;
    constexpr int kPowers[] = {5, 8, 16, 20, 31, 32, 40, 59, 62, 63};
    const uint64_t edge = (uint64_t{1} << kPowers[below(std::size(kPowers))]) - below(2);
    return static_cast<int64_t>(below(4) == 0 ? -edge : edge);
  }

 private:
  std::minstd_rand engine_;
};

/// Puts `changed` in the input's place, or else leaves the change to libFuzzer.
inline size_t deliver(std::string_view changed, uint8_t* data, size_t size, size_t max_size) {
  if (changed.empty() || changed.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  return changed.copy(reinterpret_cast<char*>(data), changed.size());
}

}  // namespace relay::fuzz
