#pragma once

// The inside of random_program: control and structures in one file, tensor operators in another.

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/programs/random_program.h"

namespace relay::compiler {

class ProgramWriter {
 public:
  ProgramWriter(ProgramStyle style, uint64_t seed);

  TestProgram write() &&;

 private:
  using Sizes = std::vector<int64_t>;

  /// The writer knows every tensor's sizes, though it hides many from the compiler.
  struct Type {
    enum class Kind : uint8_t { Int, Bool, Tensor, Tuple, List, Option, Tree, Ref, Function };

    Kind kind = Kind::Int;
    Sizes shape;
    /// A function's result comes last.
    std::vector<Type> parts;

    bool operator==(const Type&) const = default;
  };
  using Kind = Type::Kind;

  /// The largest magnitude in a tensor that is passed, returned or stored.
  static constexpr double kSmall = 2;

  struct Variable {
    std::string name;
    Type type;
    /// No element's magnitude is greater.
    double bound = kSmall;
  };
  using Variables = std::vector<Variable>;

  // Chance.
  int64_t below(int64_t count);
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool one_in(int64_t count) { return below(count) == 0; }
  const char* one_of(std::initializer_list<const char*> choices);

  // Text.
  Variable declare(Type type);
  Variable let(Type type, const std::string& expression, double bound = kSmall);
  std::string annotation(const Type& type);
  std::string parameter_list(const Variables& parameters);
  std::string block(const Variables& added, const std::function<std::string()>& result);
  std::string block_of(const Type& type, const Variables& added = {});
  std::string define(const std::string& name, const Variables& parameters, const Type& result,
                     const std::function<std::string()>& body);
  std::optional<Variable> find(const std::function<bool(const Type&)>& fits);

  // Control and structures.
  Type random_type(int depth, bool may_hold_code);
  void statement();
  std::string value(const Type& type);
  std::string values(const std::vector<Type>& types, bool may_spread = false);
  std::string fresh_value(const Type& type);
  std::string integer();
  std::string condition();
  std::string trip_count();
  std::string closure(const Type& type);
  std::string list(const Type& type);
  std::string branch(const Type& type);
  std::string match(const Type& type);
  std::string pattern(const Type& type, int depth, Variables& bound);
  std::string recursion(const Type& type);
  std::string global_call(const Type& type);
  std::string fold(const Type& type);
  std::string looked_up(const Type& type);
  std::string unpacked(const Type& type);

  // Tensors.
  Sizes random_shape();
  std::string literal(double number) const;
  Variable tensor(const Sizes& shape, const std::string& expression, double bound);
  Variable input(const Sizes& shape, bool is_weight);
  Variable weights(const Sizes& shape);
  Variable any_tensor();
  Variable tensor_of(const Sizes& shape);
  Variable reshaped(const Variable& x, const Sizes& shape);
  Variable fitted(const Variable& x, const Sizes& shape);
  Variable small(const Variable& x);
  Variable chain();
  Variable unary(const Variable& x);
  Variable binary(const Variable& x);
  Variable rearranged(const Variable& x);
  Variable sliced(const Variable& x);
  Variable joined(const Variable& x);
  std::string update_of(const std::string& tensor, const Sizes& shape);
  Variable updated(const Variable& x);
  Variable grown(const Variable& x);
  Variable reduced(const Variable& x);
  Variable multiplied(const Variable& x);
  Variable windowed(const Variable& x);
  Variable sized_by_data(const Variable& x);

  ProgramStyle style_;
  uint64_t seed_;
  uint64_t draws_ = 0;
  DType dtype_ = DType::Float32;
  /// One size in this many is written as `?`; none if 0.
  int64_t hiding_ = 0;
  /// How many more compound expressions may be written.
  int64_t budget_ = 0;
  int depth_ = 0;
  int names_ = 0;

  TestProgram program_;
  std::string main_parameters_;
  bool is_in_main_ = true;
  /// The statements of the block being written.
  std::string lines_;
  Variables scope_;
  /// The global functions, which any later code may call.
  Variables globals_;
};

}  // namespace relay::compiler
