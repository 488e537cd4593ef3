#pragma once

#include <unordered_map>

#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// A kernel, once for each target, that takes more of its facts as sizes than the one that it came from.
struct GeneralKernel {
  std::vector<Kernel> variants;
  /// A value for each size, in terms of the earlier kernel's sizes.
  std::vector<Dim> values;
};

/// Copies a map or a contraction, passing each of its parts through the functions below in a fixed order.
/// The list of sizes is left to the caller.
class KernelRewriter {
 public:
  virtual ~KernelRewriter() = default;

  Kernel rewrite(Kernel kernel);

 protected:
  /// An axis of a buffer. These come first.
  virtual Dim length(const Dim& length) { return dim(length); }
  /// An index in an expression, or the offset of a matrix operand.
  virtual Dim index(const Dim& index) { return dim(index); }
  /// A Constant node.
  virtual Expr literal(const Expr& constant) { return constant; }
  /// Any other Dim: a loop's symbol or extent, and what decides which code is emitted, such as a divisor.
  virtual Dim dim(const Dim& dim) { return dim; }

 private:
  void rewrite_body(MapKernel& map);
  void rewrite_body(MatMulKernel& matmul);
  void rewrite_body(ConvolutionKernel& convolution);
  void rewrite_body(AttentionKernel& attention);
  void rewrite_dims(std::initializer_list<Dim*> dims);
  void rewrite_epilogue(Epilogue& epilogue);
  Expr rewrite_expr(const Expr& expr, bool shapes_code = false);

  std::unordered_map<Fingerprint, Expr, Fingerprint::Hash> done_;
};

/// The polynomial with `change(atom)` in place of each of its own atoms.
Dim map_atoms(const Dim& dim, const std::function<Dim(const AtomRef&)>& change);

}  // namespace relay::compiler
