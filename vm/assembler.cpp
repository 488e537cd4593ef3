#include "vm/assembler.h"

#include "runtime/error.h"

namespace relay {
namespace {

constexpr uint32_t kUnbound = UINT32_MAX;

}  // namespace

Assembler::Label Assembler::new_label() {
  label_offsets_.push_back(kUnbound);
  return static_cast<Label>(label_offsets_.size() - 1);
}

void Assembler::bind(Label label) { label_offsets_.at(label) = offset(); }

void Assembler::emit(Opcode opcode, std::span<const Field> fields) {
  const std::string_view format = info(opcode).format;
  ensure(fields.size() == format.size(), "an instruction has the wrong number of operands");
  const uint32_t start = offset();
  code_.push_back(static_cast<uint32_t>(opcode));
  for (size_t i = 0; i < format.size(); ++i) {
    const char letter = format[i];
    if (letter < 'a') {
      code_.push_back(static_cast<uint32_t>(fields[i].size()));
    } else {
      ensure(fields[i].size() == 1, "an operand has the wrong size");
    }
    for (const uint32_t word : fields[i]) {
      if (letter == 'l' || letter == 'L' || letter == 'p') label_uses_.push_back({start, offset()});
      code_.push_back(word);
    }
  }
}

std::vector<uint32_t> Assembler::finish() && {
  for (const LabelUse& use : label_uses_) {
    const uint32_t target = label_offsets_.at(code_[use.word]);
    ensure(target != kUnbound, "a label was never bound");
    code_[use.word] = target - use.instruction;
  }
  return std::move(code_);
}

}  // namespace relay
