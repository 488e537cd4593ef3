#pragma once

// Arithmetic on bounds. It saturates, and an extreme stays "unbounded".

#include "compiler/shape/dim.h"

namespace relay::compiler {

inline constexpr Interval kAnyInteger = {INT64_MIN, INT64_MAX};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval hull(Interval a, Interval b);

/// The bounds of an atom that is no symbol.
Interval bounds_of(AtomKind kind, std::span<const Dim> operands);

/// Division that rounds down, with the meaning that AtomKind gives to a divisor of 0.
int64_t floor_quotient(int64_t a, int64_t b);
int64_t floor_remainder(int64_t a, int64_t b);

}  // namespace relay::compiler
