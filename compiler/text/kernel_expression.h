#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/text/lexer.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler::text {

/// What a name means inside a kernel.
struct KernelName {
  enum class Kind : uint8_t { Fixed, Variable, Input, Output, Temporary };

  std::string name;
  Kind kind;
  Expr value;
  MutableTensor buffer{};
  /// How many loops are around its declaration.
  size_t loop_depth = 0;

  bool is_buffer() const { return kind >= Kind::Input; }
};

/// Reads the scalar expressions of a kernel.
class KernelExpressions {
 public:
  /// `from` to `from + count - 1`.
  struct Range {
    Expr from;
    Expr count;
  };
  using OnRead = std::function<void(const KernelName& buffer, const Indices& indices)>;

  KernelExpressions(Lexer& lexer, std::string kernel_name, OnRead on_read)
      : lexer_(lexer), kernel_name_(std::move(kernel_name)), on_read_(std::move(on_read)) {}

  /// In scope, the innermost last.
  std::vector<KernelName> names;
  KernelName lookup(const Token& name) const;

  /// A number without a suffix is an int64 or a float32.
  Expr value();
  /// The same, but such a number takes the type `dtype`, which any other value must have. `what` is for
  /// errors.
  Expr value_of_type(DType dtype, std::string_view what);
  Expr integer();
  Expr condition();
  /// `(count)` or `(from, to)`.
  Range range();
  /// `[i, j]`, each checked at run time unless it is provably in bounds.
  Indices indices(const KernelName& buffer);

  /// Starts the count of operations anew.
  void start_statement() { operations_ = 0; }
  /// The text of a run-time error at that place.
  std::string failure_at(const Location& location, std::string_view cause) const;

 private:
  struct Operand {
    Expr expr;
    /// Whether it is a number without a suffix, which takes the type of what it meets.
    bool adapts = false;
  };

  Operand infix(int level);
  Operand prefix();
  Operand literal();
  Operand call(const Token& name);
  Operand function(std::string_view name, std::vector<Operand> args, const Location& location);
  Operand reduction(Reduction kind);
  Operand combine(std::string_view symbol, Operand left, Operand right, const Location& location);
  Operand arithmetic(ExprKind kind, Operand left, Operand right, const Location& location);
  static void unify(Operand& left, Operand& right);
  static bool adapt(Operand& operand, DType dtype);
  static Expr settled(const Operand& operand);

  Lexer& lexer_;
  std::string kernel_name_;
  OnRead on_read_;
  int operations_ = 0;
};

}  // namespace relay::compiler::text
