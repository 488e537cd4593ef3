#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "vm/opcodes.h"

namespace relay {

/// Encodes one function's instructions, and resolves its labels.
class Assembler {
 public:
  /// One operand: its word, or the words of a list. A label is given by its number.
  using Field = std::vector<uint32_t>;
  using Label = uint32_t;

  Label new_label();
  /// Puts the label at the next instruction.
  void bind(Label label);

  /// The fields are in the order of the opcode's format.
  void emit(Opcode opcode, std::span<const Field> fields);
  void emit(Opcode opcode, std::initializer_list<Field> fields) {
    emit(opcode, std::span(fields.begin(), fields.size()));
  }

  /// The offset of the next instruction.
  uint32_t offset() const { return static_cast<uint32_t>(code_.size()); }

  std::vector<uint32_t> finish() &&;

 private:
  struct LabelUse {
    uint32_t instruction;
    uint32_t word;
  };

  std::vector<uint32_t> code_;
  std::vector<uint32_t> label_offsets_;
  std::vector<LabelUse> label_uses_;
};

}  // namespace relay
