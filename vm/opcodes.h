#pragma once

// The instruction set. An instruction is a run of 32-bit words: its opcode, then its operands.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace relay {

// X(Name, mnemonic, format, flow). The verifier, the disassembler and the dispatch table all follow from
// this table. An opcode's number is its position, so new ones go at the end.
//
// A format has a letter for each operand. In upper case it stands for a count and then that many.
//   d  a register to write            r  a register to read
//   v  a value: a register to copy or to move from, or a constant
//   n  an integer: a register or a small immediate
//   b  a buffer: a register, a constant or a place in the arena
//   i  a signed immediate             z  a size, in units of Operand::kArenaUnit
//   t  an element type                u, o  a UnaryOp, a BinaryOp
//   l  a label ahead                  p  a label anywhere; both count words from the opcode
//   f  a function    k  a kernel    s  a string    c  a constructor's tag
#define RELAY_OPCODES(X)                                \
  X(Move, "move", "dv", Continues)                      \
  X(Drop, "drop", "R", Continues)                       \
  X(Jump, "jump", "l", Leaves)                          \
  X(Loop, "loop", "p", Leaves)                          \
  X(JumpIf, "jump_if", "rl", Continues)                 \
  X(JumpUnless, "jump_unless", "rl", Continues)         \
  X(JumpEqual, "jump_eq", "rrl", Continues)             \
  X(JumpNotEqual, "jump_ne", "rrl", Continues)          \
  X(JumpLess, "jump_lt", "rrl", Continues)              \
  X(JumpGreaterEqual, "jump_ge", "rrl", Continues)      \
  X(JumpEqualImm, "jump_eq", "ril", Continues)          \
  X(JumpNotEqualImm, "jump_ne", "ril", Continues)       \
  X(JumpLessImm, "jump_lt", "ril", Continues)           \
  X(JumpGreaterEqualImm, "jump_ge", "ril", Continues)   \
  X(Switch, "switch", "rcL", Leaves)                    \
  X(Call, "call", "fVd", Continues)                     \
  X(CallClosure, "call_closure", "vVd", Continues)      \
  X(TailCall, "tail_call", "fV", Leaves)                \
  X(TailCallClosure, "tail_call_closure", "vV", Leaves) \
  X(Return, "return", "v", Leaves)                      \
  X(AddI32, "add.i32", "drr", Continues)                \
  X(AddI32Imm, "add.i32", "dri", Continues)             \
  X(SubtractI32, "subtract.i32", "drr", Continues)      \
  X(MultiplyI32, "multiply.i32", "drr", Continues)      \
  X(MultiplyI32Imm, "multiply.i32", "dri", Continues)   \
  X(AddI64, "add.i64", "drr", Continues)                \
  X(AddI64Imm, "add.i64", "dri", Continues)             \
  X(SubtractI64, "subtract.i64", "drr", Continues)      \
  X(MultiplyI64, "multiply.i64", "drr", Continues)      \
  X(MultiplyI64Imm, "multiply.i64", "dri", Continues)   \
  X(And, "and", "drr", Continues)                       \
  X(AndImm, "and", "dri", Continues)                    \
  X(Or, "or", "drr", Continues)                         \
  X(OrImm, "or", "dri", Continues)                      \
  X(Xor, "xor", "drr", Continues)                       \
  X(XorImm, "xor", "dri", Continues)                    \
  X(Unary, "unary", "dur", Continues)                   \
  X(Binary, "binary", "dorr", Continues)                \
  X(Cast, "cast", "dtr", Continues)                     \
  X(Bitcast, "bitcast", "dtr", Continues)               \
  X(Select, "select", "drrr", Continues)                \
  X(RandomKey, "random_key", "d", Continues)            \
  X(AxisLength, "axis_length", "dri", Continues)        \
  X(CheckShape, "check_shape", "rN", Continues)         \
  X(SizeAdd, "size_add", "dnn", Continues)              \
  X(SizeMultiply, "size_multiply", "dnn", Continues)    \
  X(SizeBinary, "size", "donn", Continues)              \
  X(Check, "check", "rsN", Continues)                   \
  X(CheckEqual, "check_eq", "nnsN", Continues)          \
  X(Fail, "fail", "sN", Leaves)                         \
  X(Construct, "construct", "dcV", Continues)           \
  X(Field, "field", "dri", Continues)                   \
  X(Unpack, "unpack", "vD", Continues)                  \
  X(MakeClosure, "closure", "dfV", Continues)           \
  X(RefNew, "ref_new", "dv", Continues)                 \
  X(RefRead, "ref_read", "dr", Continues)               \
  X(RefWrite, "ref_write", "rv", Continues)             \
  X(Arena, "arena", "z", Continues)                     \
  X(ArenaExtend, "arena_extend", "DN", Continues)       \
  X(Allocate, "allocate", "dtN", Continues)             \
  X(Reshape, "reshape", "dvN", Continues)               \
  X(Append, "append", "dvbin", Continues)               \
  X(Element, "element", "dtbn", Continues)              \
  X(Store, "store", "tbN", Continues)                   \
  X(CallKernel, "kernel", "kBN", Continues)             \
  X(Unshare, "unshare", "dv", Continues)                \
  X(RefUnshare, "ref_unshare", "dvr", Continues)        \
  X(ListRead, "list_read", "dcrr", Continues)           \
  X(ListWrite, "list_write", "dcrrv", Continues)        \
  X(FirstRows, "first_rows", "dvn", Continues)          \
  X(MakeStream, "stream", "drv", Continues)             \
  X(StreamControls, "stream_controls", "dr", Continues) \
  X(Print, "print", "sv", Continues)

enum class Opcode : uint32_t {
#define RELAY_ENUMERATOR(name, mnemonic, format, flow) name,
  RELAY_OPCODES(RELAY_ENUMERATOR)
#undef RELAY_ENUMERATOR
};

/// It and those after it need version 2 of the file format.
inline constexpr Opcode kFirstOpcodeOfVersion2 = Opcode::Unshare;

/// Whether the next instruction can run after this one.
enum class Flow : uint8_t { Continues, Leaves };

struct OpcodeInfo {
  std::string_view mnemonic;
  std::string_view format;
  Flow flow;
};

inline constexpr OpcodeInfo kOpcodes[] = {
#define RELAY_INFO(name, mnemonic, format, flow) {mnemonic, format, Flow::flow},
    RELAY_OPCODES(RELAY_INFO)
#undef RELAY_INFO
};

constexpr const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<uint32_t>(opcode)]; }

/// The word of a `d`, `r`, `v`, `n` or `b` operand: a kind in the low four bits, and a number above them. A
/// plain register's word is thus its offset in bytes from the start of the frame.
struct Operand {
  enum class Kind : uint8_t {
    Register,
    Moved,      ///< A register that is left empty.
    Constant,   ///< An index into Program::constants.
    Immediate,  ///< A signed number.
    Arena,      ///< A fixed offset, in units of kArenaUnit.
    ArenaAt,    ///< The offset in bytes that a register holds.
  };

  static constexpr uint32_t kKindBits = 4;
  static constexpr uint32_t kKindMask = (1U << kKindBits) - 1;
  static constexpr int64_t kMaxNumber = (int64_t{1} << (31 - kKindBits)) - 1;
  static constexpr int64_t kArenaUnit = 64;

  static constexpr bool fits(int64_t number) { return number >= -kMaxNumber && number <= kMaxNumber; }
  static constexpr Operand of(Kind kind, int64_t number) {
    return {(static_cast<uint32_t>(number) << kKindBits) | static_cast<uint32_t>(kind)};
  }

  constexpr Kind kind() const { return static_cast<Kind>(word & kKindMask); }
  constexpr uint32_t index() const { return word >> kKindBits; }
  constexpr int32_t immediate() const { return static_cast<int32_t>(word) >> kKindBits; }
  bool operator==(const Operand&) const = default;

  uint32_t word;
};

/// An instruction taken apart by its format.
struct DecodedInstruction {
  struct Field {
    char letter;  ///< In lower case.
    bool is_list;
    std::span<const uint32_t> words;  ///< Without a list's count.
  };

  Opcode opcode;
  uint32_t size;  ///< In words.
  std::vector<Field> fields;
};

/// Throws Error if the opcode is unknown or the instruction runs past the end of the code.
DecodedInstruction decode(std::span<const uint32_t> code, size_t offset);

}  // namespace relay
