#pragma once

#include <cstdint>

namespace relay {

/// The key that the `index`-th random operator to run on a machine draws from: SplitMix64's sequence.
constexpr uint64_t random_key(uint64_t seed, uint64_t index) {
  uint64_t key = seed + (index + 1) * 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
  return key ^ (key >> 31);
}

}  // namespace relay
