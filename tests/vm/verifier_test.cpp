#include "vm/verifier.h"

#include <random>

#include "tests/vm/test_program.h"
#include "vm/disassembler.h"
#include "vm/scalar_ops.h"

namespace relay::testing {
namespace {

std::string verdict(std::vector<uint32_t> code) {
  TestProgram program;
  program.define("f", {kInt}, kInt, 2, [](Assembler&) {}).code = std::move(code);
  return error_of([&] { verify(program); });
}

TEST(Verifier, NamesThePlaceAndTheFault) {
  EXPECT_EQ(verdict({word(Return), r(1)}), "no error");
  EXPECT_EQ(verdict({word(Move), r(0), r(1), word(Return), r(2)}), "@f, at word 3: there is no register 2");
  EXPECT_THAT(verdict({999}), HasSubstr("there is no opcode 999"));
  EXPECT_THAT(verdict({}), HasSubstr("control runs off the end"));
  EXPECT_THAT(verdict({word(Move), r(0), r(1)}), HasSubstr("control runs off the end"));
  EXPECT_THAT(verdict({word(Drop), 5, r(0)}), HasSubstr("runs past the end"));
  EXPECT_THAT(verdict({word(Return), imm(1)}), HasSubstr("of the wrong kind"));
  EXPECT_THAT(verdict({word(Jump), 3, word(Return), r(0)}), HasSubstr("a jump lands outside"));
  EXPECT_THAT(verdict({word(Loop), word(-2)}), HasSubstr("a jump lands outside"));
  EXPECT_THAT(verdict({word(Jump), 0}), HasSubstr("a jump other than a loop goes back"));
  EXPECT_THAT(verdict({word(TailCall), 0, 0}), HasSubstr("it has 0 arguments instead of 1"));
  EXPECT_THAT(verdict({word(TailCall), 1, 0}), HasSubstr("there is no function 1"));
}

TEST(Verifier, RefusesATypeThatContainsItself) {
  TestProgram program;
  program.types[kPair].parts = {kPair};
  EXPECT_THAT(error_of([&] { verify(program); }), HasSubstr("there is no earlier type"));
}

TEST(Verifier, RefusesATupleWithAShape) {
  TestProgram program;
  program.types[kPair].shape = {{2}};
  EXPECT_EQ(error_of([&] { verify(program); }), "a type has members of another kind");
}

/// Writes instructions that are well formed, and that pay no attention to what their registers hold.
class NonsenseWriter {
 public:
  static constexpr uint32_t kRegisters = 5;

  explicit NonsenseWriter(unsigned seed) : random_(seed) {}

  void write(Assembler& code) {
    const Assembler::Label end = code.new_label();
    for (uint32_t count = below(6); count > 0; --count) {
      const auto opcode = static_cast<Opcode>(below(std::size(kOpcodes)));
      if (opcode == Loop || opcode == CallKernel) continue;
      std::vector<Assembler::Field> fields;
      for (const char letter : info(opcode).format) {
        Assembler::Field& field = fields.emplace_back(letter < 'a' ? below(3) : 1);
        for (uint32_t& operand : field)
          operand = (letter | 0x20) == 'l' ? end : any(static_cast<char>(letter | 0x20));
      }
      code.emit(opcode, fields);
    }
    code.bind(end);
    code.emit(Return, {{any('v')}});
  }

 private:
  uint32_t below(size_t bound) { return random_() % bound; }
  uint32_t one_of(const std::vector<uint32_t>& words) { return words[below(words.size())]; }

  uint32_t any(char letter) {
    const int index = static_cast<int>(below(kRegisters));
    const uint32_t constant = Operand::of(Operand::Kind::Constant, below(2)).word;
    switch (letter) {
      case 'd':
      case 'r': return r(index);
      case 'v': return one_of({r(index), moved(index), constant});
      case 'n': return one_of({r(index), imm(index - 1), imm(index)});
      case 'b': return one_of({r(index), constant, arena(index), arena_at(index)});
      case 't': return below(kDTypeCount);
      case 'u': return below(std::size(kUnaryOpNames));
      case 'o': return below(std::size(kBinaryOpNames));
      case 'f':
      case 's': return 0;
      default: return below(3);
    }
  }

  std::mt19937 random_;
};

TEST(Verifier, PassesOnlyCodeThatCannotCrashTheMachineOrLeak) {
  const NDArray vector = floats({1, 2, 3});
  const ObjectRef pair = ADT::tuple({vector, vector});
  const ObjectRef list = ADT::make(kCons, {int32(1), ADT::make(kNil, {})});
  int finished = 0;
  for (unsigned seed = 0; seed < 10'000; ++seed) {
    TestProgram program;
    program.constant(int32(2));
    program.constant(floats({4, 5}));
    program.string("{} {}");
    program.define("identity", {kInt}, kInt, 1, [](Assembler& code) { code.emit(Return, {{r(0)}}); });
    program.define("f", {kInt, kVector, kPair, kList}, kInt, NonsenseWriter::kRegisters,
                   [&](Assembler& code) { NonsenseWriter(seed).write(code); });
    try {
      VirtualMachine vm(program.load(),
                        {.threads = 1, .run = {.max_memory = 1 << 20, .print = [](std::string_view) {}}});
      disassemble(program);
      call(vm, "f", {int32(1), vector, pair, list});
      ++finished;
    } catch (const Error&) {  // A refusal is as good as a result.
    }
    ASSERT_TRUE(pair->unique() && list->unique()) << "seed " << seed;
    ASSERT_THAT(as_floats(vector), ElementsAre(1, 2, 3)) << "seed " << seed;
  }
  EXPECT_GT(finished, 1000);
}

TEST(Disassembly, ShowsTablesSignaturesAndLabels) {
  TestProgram program;
  program.add_kernels();
  program.kernels.resize(1);
  program.constant(floats({1, 2}));
  define_sum_to(program);
  define_add_twice(program);
  EXPECT_EQ(disassemble(program), R"(type List { Cons(int32, List), Nil }
constant c0: Tensor[(2,), float32]
kernel k0: add (add)

export def @sum_to(%a: int32) -> int32  // 2 registers
  jump_lt r0, 1, L0
  r1 = add.i32 r0, -1
  r1 = call @sum_to, (r1)
  r0 = add.i32 r0, r1
L0:
  return r0

export def @add_twice(%a: Tensor[(n), float32], %b: Tensor[(n), float32]) -> Tensor[(n), float32]  // 5 registers
  r2 = axis_length r0, 0
  r3 = size_multiply r2, 4
  arena 64
  r3 = arena_extend (r3)
  kernel k0:add, (r0, r1, [r3]), (r2)
  r4 = allocate.float32 (r2)
  kernel k0:add, ([r3], r1, r4), (r2)
  drop r0, r1
  return ^r4
)");
}

}  // namespace
}  // namespace relay::testing
