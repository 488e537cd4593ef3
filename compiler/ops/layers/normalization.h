#pragma once

// The formulas of normalisation. Each computes in the type of `x`, so the caller widens 16-bit floats first.
// Statistics keep the reduced axes, with length 1.

#include "compiler/ir/var.h"

namespace relay::compiler {

struct Moments {
  Var mean;
  /// `x` less its mean.
  Var deviation;
  Var variance;
};

Moments moments(Var x, const Axes& axes);

struct Normalized {
  Var values;
  /// Null if the mean is not subtracted.
  Var mean;
  /// What the values were multiplied by.
  Var factor;
};

/// To a mean of 0 and a variance of 1 over `axes`.
Normalized standardize(Var x, const Axes& axes, double epsilon);
/// To a mean square of 1 over `axes`.
Normalized normalize_mean_square(Var x, const Axes& axes, double epsilon);
/// Splits the channels, which lie along `axis`, into groups, and standardizes each together with the axes
/// after `axis`. The result's shape is (the axes before `axis`..., groups, a group's elements).
Var standardize_groups(Var x, int axis, int64_t groups, double epsilon);

/// x * scale + shift. Either may be null, or of another float type.
Var scale_and_shift(Var x, Var scale, Var shift);

/// Each of these broadcasts against the data, and has its type. The last two may be null.
struct BatchNorm {
  Var mean;
  Var variance;
  Var scale;
  Var shift;
};

/// The result is one product and one sum, which a pass can fold into the weights before it.
Var normalize_batch(Var x, const BatchNorm& parameters, double epsilon);

struct LocalResponse {
  /// The window's length, and how many of its elements come before the one that it normalises.
  int64_t size;
  int64_t before;
  double bias;
  double alpha;
  double beta;
};

/// x / (bias + alpha * the mean square of a window along `axis`) ^ beta.
Var normalize_local_response(Var x, int axis, const LocalResponse& response);

}  // namespace relay::compiler
