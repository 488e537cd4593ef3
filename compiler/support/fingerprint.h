#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace relay::compiler {

/// A 128-bit hash that stands for a structure's identity, so that shared expressions compare in constant
/// time. It varies with symbol ids: never order anything by it.
struct Fingerprint {
  uint64_t low = 0;
  uint64_t high = 0;

  Fingerprint& add(uint64_t word);
  Fingerprint& add(const Fingerprint& other);
  Fingerprint& add(std::string_view text);
  bool operator==(const Fingerprint&) const = default;

  struct Hash {
    size_t operator()(const Fingerprint& fingerprint) const { return fingerprint.low; }
  };
};

}  // namespace relay::compiler
