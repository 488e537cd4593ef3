#pragma once

#include <functional>
#include <memory>

#include "compiler/tir/loop_nest.h"
#include "compiler/tir/tensor.h"

namespace relay::compiler {

struct Kernel;

/// A buffer that can be stored to, as well as read.
struct MutableTensor : Tensor {
  int slot;
};

/// Writes a loop nest, statement by statement. Declare the inputs, then the outputs, then the rest.
class LoopBuilder {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Expr& index)>;

  LoopBuilder();

  Tensor input(DType dtype, Shape shape, std::string name = {});
  /// Outputs and temporaries start with unspecified contents.
  MutableTensor output(DType dtype, Shape shape, std::string name = {});
  /// An output that starts with the elements of the input in `input_slot`, which the body must not read.
  MutableTensor update(int input_slot);
  MutableTensor temporary(DType dtype, Shape shape, std::string name = {});

  /// A new variable that holds `value` as it is now. The result reads the variable wherever it is used.
  Expr variable(const Expr& value, std::string name = {});
  void assign(const Expr& variable, const Expr& value);
  void store(const MutableTensor& buffer, const Indices& indices, const Expr& value);
  void store_flat(const MutableTensor& buffer, const Expr& offset, const Expr& value);
  void assert_that(const Expr& condition, std::string message);

  void loop(const Expr& extent, const LoopBody& body, LoopKind kind = LoopKind::Serial,
            std::string name = {});
  /// Nested loops over a box, in row-major order. `kind` applies to the outermost that is not of length 1.
  void loops(std::span<const Dim> extents, const std::function<void(const Indices&)>& body,
             LoopKind kind = LoopKind::Serial);
  void while_loop(const Expr& condition, const Body& body);
  void when(const Expr& condition, const Body& then, const Body& otherwise = {});

  /// Promises what LoopNest::is_all_or_nothing says of checks.
  void set_all_or_nothing() { nest_.is_all_or_nothing = true; }

  const std::vector<Buffer>& buffers() const { return buffers_; }
  int input_count() const { return input_count_; }

  /// The kernel. Its sizes are the symbols that its shapes and body use.
  Kernel finish(std::string name) &&;

 private:
  Statements nested(const Body& body);

  std::vector<Buffer> buffers_;
  int input_count_ = 0;
  int parallel_depth_ = 0;
  LoopNest nest_;
  Statements current_;
};

}  // namespace relay::compiler
