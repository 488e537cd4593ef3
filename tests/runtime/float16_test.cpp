#include "runtime/float16.h"

#include <gtest/gtest.h>

#include <cmath>

namespace relay {
namespace {

/// IEEE 754's definition of a positive 16-bit float's value. The first pattern past the finite ones gives the
/// power of two from which rounding overflows.
double defined_value(int bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  if (exponent == 0) return std::ldexp(fraction, 1 - bias - fraction_bits);
  return std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

void check_every_value(int fraction_bits, uint16_t (*narrow)(double), float (*widen)(uint16_t)) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = defined_value(bits, fraction_bits);
    const double halfway = (value + defined_value(bits + 1, fraction_bits)) / 2;
    ASSERT_EQ(widen(bits), value);
    ASSERT_EQ(widen(bits | 0x8000), -value);
    ASSERT_EQ(narrow(value), bits);
    ASSERT_EQ(narrow(-value), bits | 0x8000);
    ASSERT_EQ(narrow(std::nextafter(halfway, 0)), bits);
    ASSERT_EQ(narrow(halfway), bits + (bits & 1));
    ASSERT_EQ(narrow(std::nextafter(halfway, INFINITY)), bits + 1);
  }
  EXPECT_EQ(narrow(1e300), infinity);
  EXPECT_EQ(narrow(1e-300), 0);
  EXPECT_EQ(widen(narrow(-INFINITY)), -INFINITY);
  EXPECT_TRUE(std::isnan(widen(narrow(std::bit_cast<double>(0x7ff0000000000001)))));
}

TEST(Float16, RoundsToNearestEvenAroundEveryValue) { check_every_value(10, to_float16, from_float16); }

TEST(BFloat16, RoundsToNearestEvenAroundEveryValue) { check_every_value(7, to_bfloat16, from_bfloat16); }

TEST(Float16, CarriesIntoTheExponent) {
  EXPECT_EQ(from_float16(to_float16(0.4999F)), 0.5F);
  EXPECT_EQ(from_float16(to_float16(0.9999F)), 1.0F);
}

}  // namespace
}  // namespace relay
