#pragma once

// float16 and bfloat16, held as their bits. Narrowing rounds once, to nearest with ties to even.

#include <bit>
#include <cstdint>

namespace relay {

namespace detail {

/// Rounds to a 16-bit IEEE format with `kFraction` fraction bits.
template <int kFraction>
constexpr uint16_t narrow(double value) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr uint64_t kInfinity = uint64_t{0x7fff} >> kFraction << kFraction;
  constexpr uint64_t kImplicitOne = uint64_t{1} << 52;

  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 48) & 0x8000;
  const uint64_t fraction = bits & (kImplicitOne - 1);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  if (exponent == 1024 && fraction != 0) {
    return static_cast<uint16_t>(sign | kInfinity | (1U << (kFraction - 1)) | (fraction >> (52 - kFraction)));
  }
  if (exponent > kBias) return static_cast<uint16_t>(sign | kInfinity);
  if (exponent < -kBias - kFraction) return static_cast<uint16_t>(sign);

  const bool subnormal = exponent <= -kBias;
  const int dropped = 52 - kFraction + (subnormal ? 1 - kBias - exponent : 0);
  const uint64_t significand = fraction | kImplicitOne;
  const uint64_t odd = (significand >> dropped) & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The implicit one, and any carry out of the fraction, add themselves to the exponent.
  const uint64_t base = subnormal ? 0 : static_cast<uint64_t>(exponent + kBias - 1) << kFraction;
  return static_cast<uint16_t>(sign | (base + rounded));
}

}  // namespace detail

/// A float widens to double exactly, so these serve it too.
constexpr uint16_t to_float16(double value) { return detail::narrow<10>(value); }
constexpr uint16_t to_bfloat16(double value) { return detail::narrow<7>(value); }

constexpr float from_float16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t rest = bits & 0x7fffU;
  if (rest >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000U | (rest << 13));
  if (rest >= 0x0400) return std::bit_cast<float>(sign | ((rest << 13) + ((127U - 15U) << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F));
}

constexpr float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace relay
