#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "compiler/bytecode/draft.h"
#include "compiler/bytecode/scoped_map.h"
#include "vm/scalar_ops.h"

namespace relay::compiler::bytecode {

struct Place;
/// Places are immutable, and shared.
using PlaceRef = std::shared_ptr<const Place>;

/// Where a value of the IR is. Tuples, reshapes and closures are only noted, and are made if and where some
/// instruction needs the object.
struct Place {
  enum class Kind : uint8_t { Operand, View, Tuple, Closure };

  static PlaceRef of(Arg arg);
  static PlaceRef view(Arg elements, Shape shape);
  static PlaceRef tuple(std::vector<PlaceRef> fields);
  static PlaceRef closure(int function, Args captures, Type result_type);

  Kind kind = Kind::Operand;
  /// The value, or the tensor or scalar whose elements a view has.
  Arg arg;
  Shape shape;
  std::vector<PlaceRef> fields;
  int function = 0;
  Args captures;
  Type result_type;
};

/// Whether values of the type are objects, and not scalars.
bool is_object_type(const Type& type);

/// Appends instructions to one draft function.
class Writer {
 public:
  /// A closure's writer shares `is_object` with that of the function around it, so that what it captures
  /// keeps its number, and places stay valid.
  explicit Writer(std::vector<bool>& is_object) : is_object_(is_object) {}

  Location location;

  Temp new_temp(bool holds_object);
  bool holds_object(const Arg& arg) const;

  /// An operand that the format wants in a register is moved to one. The result is valid until the next emit.
  Instruction& emit(Opcode opcode, std::vector<Args> fields);
  /// The same for an opcode with one destination, which `fields` leave out and which is returned.
  Arg compute(Opcode opcode, std::vector<Args> fields, bool gives_object = false);
  /// Ends the run, and gives a value for the code after it, which never runs.
  Arg fail(const Message& message, bool gives_object);
  /// Emits an instruction whose last fields are a message and its sizes, which `fields` leave out.
  void emit_with_message(Opcode opcode, std::vector<Args> fields, const Message& message);

  void define(const Dim& symbol, Arg value);
  bool is_defined(const Dim& symbol) const { return symbols_.find(symbol) != nullptr; }

  /// Compares integers or bools that order as int64 does. A branch on the result will compare them itself.
  Arg compare(BinaryOp op, Arg a, Arg b);
  /// The opposite of a bool.
  Arg negate(const Arg& condition);

  using ArmWriter = std::function<Arg()>;
  Arg branch(const Arg& condition, bool gives_object, const ArmWriter& then, const ArmWriter& otherwise);
  /// Takes arm `targets[tag - first_tag]`, which `write_arm` writes.
  Arg switch_on(const Arg& subject, int first_tag, const std::vector<int>& targets, bool gives_object,
                const std::function<Arg(int arm)>& write_arm);

  /// The value as one operand.
  Arg materialize(const PlaceRef& place);
  /// The fields of a tuple or of a value with the constructor's tag, which have these types.
  std::vector<PlaceRef> unpack(const PlaceRef& place, std::span<const Type> types, int tag = 0);
  PlaceRef project(const PlaceRef& place, std::span<const Type> types, int index);

  /// Returns `result`, and numbers the temporaries afresh, `inputs` first.
  DraftFunction finish(std::span<const Temp> inputs, const Arg& result,
                       const std::unordered_map<Temp, std::string>& names = {}) &&;

 private:
  /// `a < b` or `a == b`, or the opposite.
  struct Comparison {
    bool is_less;
    bool negated;
    Arg a;
    Arg b;
  };

  /// Gives the last instruction its arms.
  Arg add_arms(int count, bool gives_object, const std::function<Arg(int arm)>& write_arm);

  std::vector<bool>& is_object_;
  Body body_;
  ScopedMap<Dim, bool, Dim::Hash> symbols_;
  ScopedMap<PlaceRef, Arg> made_;
  /// By temporary and tag: an arm that cannot run may take the same value for another constructor's.
  ScopedMap<int64_t, std::vector<PlaceRef>> unpacked_;
  std::unordered_map<Temp, Comparison> comparisons_;
  std::unordered_map<Temp, Arg> negations_;
};

}  // namespace relay::compiler::bytecode
