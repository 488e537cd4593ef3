#pragma once

// Draft code: the VM's instructions before they are encoded. It has any number of temporaries in place of
// registers, each written once, sizes that are still symbolic, and branches that hold their arms.

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"
#include "vm/opcodes.h"
#include "vm/type_table.h"

namespace relay::compiler::bytecode {

using Temp = int;
inline constexpr Temp kNoTemp = -1;

/// One operand.
struct Arg {
  enum class Kind : uint8_t {
    Temporary,
    Constant,  ///< `constant`, which may be a scalar.
    Size,      ///< The int64 value of `size`. After lower_sizes, only small constants in `n` operands.
    Word,      ///< A type, an operation, a function, a tag, an immediate, or for a label an arm's position.
    Arena,     ///< A fixed offset in bytes.
    ArenaAt,   ///< The offset that a temporary holds.
  };

  static Arg temp(Temp temp) { return {Kind::Temporary, temp}; }
  static Arg of(NDArray constant) { return {.kind = Kind::Constant, .constant = std::move(constant)}; }
  static Arg of(Dim size) { return {.kind = Kind::Size, .size = std::move(size)}; }
  /// A scalar constant, from the bits that a register would hold.
  static Arg scalar(DType dtype, int64_t bits) { return of(NDArray::copy_of(dtype, {}, &bits)); }
  template <typename T>
  static Arg word(T number) {
    return {Kind::Word, static_cast<int64_t>(number)};
  }

  /// The temporary that it names, if any.
  Temp temp() const {
    return kind == Kind::Temporary || kind == Kind::ArenaAt ? static_cast<Temp>(number) : kNoTemp;
  }
  /// The bits of a scalar that is known at compile time.
  std::optional<int64_t> known_bits() const;

  Kind kind = Kind::Word;
  int64_t number = 0;
  NDArray constant;
  Dim size;
  /// Set by mark_last_uses: nothing reads the temporary afterwards.
  bool is_last = false;
  /// Of a place in the arena: the temporary whose tensor lies there.
  Temp tenant = kNoTemp;
};

using Args = std::vector<Arg>;
Args size_args(std::span<const Dim> sizes);

struct Instruction;
using Body = std::vector<Instruction>;

struct Arm {
  Body body;
  /// Set by mark_last_uses: the temporaries that live up to the branch, and no further on this path.
  std::vector<Temp> unneeded;
};

struct Instruction {
  Opcode opcode;
  /// One for each letter of the opcode's format. Those of a string and a kernel are empty.
  std::vector<Args> fields;
  Location location;
  std::string message;
  std::shared_ptr<const Kernel> kernel;
  /// On a move without a destination: the symbol whose value the source is, from here on.
  std::optional<Dim> defines;
  /// A branch's arms. The first follows it in the code. Each ends by writing `result`, or leaves the
  /// function.
  std::vector<Arm> arms;
  Temp result = kNoTemp;

  /// The format's letter for a field, in lower case.
  char letter(size_t field) const { return static_cast<char>(info(opcode).format[field] | 0x20); }
};

/// Calls `visit(letter, arg)` on each operand of the instruction itself, in order.
template <typename MaybeConstInstruction, typename Visit>
void for_each_arg(MaybeConstInstruction& instruction, Visit visit) {
  for (size_t field = 0; field < instruction.fields.size(); ++field) {
    for (auto& arg : instruction.fields[field]) visit(instruction.letter(field), arg);
  }
}

/// Calls `visit` on the instruction, and then on those in its arms.
template <typename MaybeConstInstruction, typename Visit>
void for_each_nested(MaybeConstInstruction& instruction, const Visit& visit) {
  visit(instruction);
  for (auto& arm : instruction.arms) {
    for (auto& inner : arm.body) for_each_nested(inner, visit);
  }
}

struct DraftFunction {
  std::string name;
  Signature signature;
  bool exported = false;
  /// The parameters, then the captures, are the first temporaries.
  int inputs = 0;
  /// For each temporary, whether it holds an object.
  std::vector<bool> is_object;
  /// The model's names for some of the temporaries.
  std::unordered_map<Temp, std::string> names;
  /// For listings: why the function exists, if the compiler made it up.
  std::string remark;
  /// It ends by leaving the function.
  Arm code;

  Temp add_temp(bool holds_object) {
    is_object.push_back(holds_object);
    return static_cast<Temp>(is_object.size() - 1);
  }

  /// For each temporary, how many operands read it.
  std::vector<int> count_uses() const {
    std::vector<int> uses(is_object.size());
    for (const Instruction& outermost : code.body) {
      for_each_nested(outermost, [&](const Instruction& instruction) {
        for_each_arg(instruction, [&](char letter, const Arg& arg) {
          if (letter != 'd' && arg.temp() != kNoTemp) ++uses[arg.temp()];
        });
      });
    }
    return uses;
  }
};

}  // namespace relay::compiler::bytecode
