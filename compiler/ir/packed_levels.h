#pragma once

// Integers of fewer than 8 bits, as `quantize` writes them and `dequantize` reads them. Each row, along the
// last axis, is a stream of bits that starts on a byte and fills each byte from its low end.

#include "compiler/ir/attrs.h"
#include "runtime/ndarray.h"

namespace relay::compiler {

/// The `bits` of a call of either operator, if its levels are packed; else 0.
int packed_bits(const Attrs& attrs);

/// The low `bits` bits of each int8 or uint8 level, packed into uint8. `levels` has an axis at least.
NDArray pack_levels(const NDArray& levels, int bits);

/// The first `length` levels of each row, one to a byte. `dtype` is int8 or uint8.
NDArray unpack_levels(const NDArray& packed, int bits, DType dtype, int64_t length);

}  // namespace relay::compiler
