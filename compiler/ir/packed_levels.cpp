#include "compiler/ir/packed_levels.h"

#include <array>
#include <cstring>
#include <vector>

namespace relay::compiler {
namespace {

NDArray with_row_length(const NDArray& rows, DType dtype, int64_t length) {
  std::vector<int64_t> shape(rows.shape().begin(), rows.shape().end());
  shape.back() = length;
  return NDArray::empty(dtype, shape);
}

}  // namespace

int packed_bits(const Attrs& attrs) {
  return attrs.has("bits") && attrs.integer("bits") < 8 ? static_cast<int>(attrs.integer("bits")) : 0;
}

NDArray pack_levels(const NDArray& levels, int bits) {
  const int64_t length = levels.shape().back();
  NDArray packed = with_row_length(levels, DType::UInt8, (length * bits + 7) / 8);
  const unsigned mask = (1U << bits) - 1;
  const auto* from = levels.data_as<const uint8_t>();
  auto* to = packed.data_as<uint8_t>();
  // Whole bytes of two levels are by far the commonest, and models have billions.
  if (bits == 4 && length % 2 == 0) {
    for (int64_t i = 0, bytes = packed.size(); i < bytes; ++i)
      to[i] = static_cast<uint8_t>((from[2 * i] & mask) | from[2 * i + 1] << 4);
    return packed;
  }
  for (const uint8_t* const end = from + levels.size(); from != end;) {
    unsigned waiting = 0;
    int count = 0;
    for (int64_t i = 0; i < length; ++i) {
      waiting |= (*from++ & mask) << count;
      count += bits;
      if (count < 8) continue;
      *to++ = static_cast<uint8_t>(waiting);
      waiting >>= 8;
      count -= 8;
    }
    if (count > 0) *to++ = static_cast<uint8_t>(waiting);
  }
  return packed;
}

NDArray unpack_levels(const NDArray& packed, int bits, DType dtype, int64_t length) {
  NDArray levels = with_row_length(packed, dtype, length);
  const unsigned mask = (1U << bits) - 1;
  const unsigned sign = is_signed(dtype) ? 1U << (bits - 1) : 0;
  const auto* row = packed.data_as<const uint8_t>();
  auto* to = levels.data_as<uint8_t>();
  if (bits == 4 && length == 2 * packed.shape().back()) {
    std::array<std::array<uint8_t, 2>, 256> pairs{};
    for (unsigned byte = 0; byte < pairs.size(); ++byte)
      pairs[byte] = {uint8_t(((byte & mask) ^ sign) - sign), uint8_t(((byte >> 4) ^ sign) - sign)};
    for (int64_t i = 0, bytes = packed.size(); i < bytes; ++i)
      std::memcpy(to + 2 * i, pairs[row[i]].data(), 2);
    return levels;
  }
  for (const uint8_t* const end = to + levels.size(); to != end; row += packed.shape().back()) {
    const uint8_t* from = row;
    unsigned waiting = 0;
    int count = 0;
    for (int64_t i = 0; i < length; ++i) {
      if (count < bits) {
        waiting |= unsigned{*from++} << count;
        count += 8;
      }
      *to++ = static_cast<uint8_t>(((waiting & mask) ^ sign) - sign);
      waiting >>= bits;
      count -= bits;
    }
  }
  return levels;
}

}  // namespace relay::compiler
