#include "vm/opcodes.h"

#include "runtime/error.h"

namespace relay {

DecodedInstruction decode(std::span<const uint32_t> code, size_t offset) {
  std::span<const uint32_t> rest = code.subspan(offset);
  const auto take = [&](size_t count) {
    if (count > rest.size()) fail("the instruction runs past the end of the function");
    return std::exchange(rest, rest.subspan(count)).first(count);
  };

  const uint32_t opcode = take(1)[0];
  if (opcode >= std::size(kOpcodes)) fail("there is no opcode {}", opcode);
  DecodedInstruction instruction{.opcode = static_cast<Opcode>(opcode)};
  instruction.fields.reserve(kOpcodes[opcode].format.size());
  for (const char letter : kOpcodes[opcode].format) {
    if (letter < 'a') {
      instruction.fields.push_back({static_cast<char>(letter - 'A' + 'a'), true, take(take(1)[0])});
    } else {
      instruction.fields.push_back({letter, false, take(1)});
    }
  }
  instruction.size = static_cast<uint32_t>(code.size() - offset - rest.size());
  return instruction;
}

}  // namespace relay
