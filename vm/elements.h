#pragma once

// One element of a tensor at a time, whatever its type. Indices count through the tensor in row-major order.

#include <string>

#include "runtime/ndarray.h"

namespace relay {

/// Exact, but for integers beyond 2^53.
double element_as_double(const NDArray& tensor, int64_t index);

/// The shortest text that reads back as the element: "3", "true", "1.0", "1e-08", "-inf", "nan".
std::string format_element(const NDArray& tensor, int64_t index);

/// Rounds to the tensor's float type.
void set_float_element(const NDArray& tensor, int64_t index, double value);

/// Keeps the low bits, for a tensor of integers or bools.
void set_integer_element(const NDArray& tensor, int64_t index, uint64_t bits);

}  // namespace relay
