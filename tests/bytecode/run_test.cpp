// Programs of scalars and objects need no kernels, so these run their bytecode as it is emitted.

#include <gmock/gmock.h>

#include <random>

#include "compiler/bytecode/emit.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/builder.h"
#include "tests/bytecode/lowered.h"
#include "vm/virtual_machine.h"

namespace relay::compiler {
namespace {

using ::testing::HasSubstr;

ObjectRef int32(int32_t value) { return NDArray::copy_of(DType::Int32, {}, &value); }
Ref<Executable> compile(const Module& module) {
  return Executable::from_program(emit_bytecode(module).program);
}

/// The int32 that `call` gives, or its error's first line.
template <typename Call>
std::string outcome(const Call& call) {
  try {
    return std::to_string(*NDArray(call()).data_as<int32_t>());
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.substr(0, message.find('\n'));
  }
}

/// What a VM keeps between runs when they leave no object in it: its first stack.
size_t idle_memory() {
  static const size_t bytes = [] {
    VirtualMachine vm(compile(lowered("def @main() { 0 }")), {.threads = 1});
    vm.call("main", {});
    return vm.memory_in_use();
  }();
  return bytes;
}

/// Also checks that the run leaves no object behind.
std::string run(const std::string& text, const std::vector<ObjectRef>& arguments,
                const RunOptions& options = {}) {
  VirtualMachine vm(compile(lowered(text)), {.threads = 1, .run = options});
  std::string result = outcome([&] { return vm.call("main", arguments); });
  EXPECT_LE(vm.memory_in_use(), idle_memory());
  return result;
}

TEST(TailCalls, BetweenFunctionsAndThroughClosuresNeedOneFrame) {
  EXPECT_EQ(run(R"(
    def @even(%n: int32, %done: fn(int32) -> int32) -> int32 { if (%n == 0) { %done(1) } else { @odd(%n - 1, %done) } }
    def @odd(%n: int32, %done: fn(int32) -> int32) -> int32 { if (%n == 0) { %done(0) } else { @even(%n - 1, %done) } }
    def @main(%n: int32) { @even(%n, fn(%x: int32) { %x + %n }) }
  )",
                {int32(100'000)}, {.max_call_depth = 1}),
            "100001");
}

TEST(Closures, NestAndRecurseAndEscapeFromThemselves) {
  EXPECT_EQ(run(R"(
    def @twice(%f: fn(int32) -> int32, %x: int32) { %f(%f(%x)) }
    def @main(%k: int32) {
      let %pair = (%k, %k + 1);
      let %down = fn(%n: int32) -> int32 {
        let %again = fn(%m: int32) { %down(%m - %pair.1) };
        if (%n < 10) { %n + %pair.0 } else { @twice(%again, %n) }
      };
      %down(12)
    }
  )",
                {int32(2)}),
            "10");
}

TEST(Matches, ThatFailNameTheirLine) {
  EXPECT_THAT(run(R"(
    type Two { One(int32), Other }
    def @main(%k: int32) { 1 + match? (One(%k)) { Other => 0 } }
  )",
                  {int32(2)}),
              ::testing::AllOf(HasSubstr("test.relay:3:"), HasSubstr("no clause")));
}

TEST(Matches, MayTestAValueAgainForAnotherConstructor) {
  EXPECT_EQ(run(R"(
    type Shrub { Bud(int32), Fork(Shrub, Shrub) }
    def @main(%k: int32) {
      let %s = Bud(%k);
      match? (%s) { Bud(%n) => match (%s) { Fork(_, Bud(%m)) => %m, _ => %n } }
    }
  )",
                {int32(2)}),
            "2");
}

TEST(Narrowing, OfAReferenceIsCaughtAsTheTensorComesOut) {
  const Type open = TensorType{DType::Int32, {Dim::any()}};
  Module module;
  Builder reader(module);
  const Value content = reader.ref_read(reader.parameter(RefType{TensorType{DType::Int32, {3}}}, "cell"));
  module.functions.push_back(reader.finish("read", content));
  Builder caller(module);
  const Value result = caller.call_function(0, {caller.ref_new(caller.parameter(open, "x"), open)});
  module.functions.emplace_back(caller.finish("main", result)).exported = true;

  VirtualMachine vm(compile(module), {.threads = 1});
  const auto with_length = [&](int64_t length) {
    const ObjectRef x = NDArray::zeros(DType::Int32, {length});
    return outcome([&] { return vm.call("main", {&x, 1}); });
  };
  EXPECT_EQ(with_length(3), "0");
  EXPECT_THAT(with_length(1), HasSubstr("has shape (1,) where its type says (3,)"));
}

TEST(LongPrograms, NeedFewRegisters) {
  std::string text = "def @main(%x0: int32) {\n";
  for (int i = 0; i < 500; ++i)
    text += fmt::format("let %x{} = if (%x{} < 0) {{ 0 }} else {{ %x{} + 1 }};\n", i + 1, i, i);
  const Ref<Executable> executable = compile(lowered(text + "%x500 }"));
  EXPECT_EQ(executable->function(0).registers, 2);
  const ObjectRef zero = int32(0);
  EXPECT_EQ(outcome([&] { return VirtualMachine(executable).call("main", {&zero, 1}); }), "500");
}

/// Writes programs that stress liveness: nested matches and branches over shared trees, closures and loops.
class ProgramWriter {
 public:
  explicit ProgramWriter(unsigned seed) : random_(seed) {}

  std::string write() {
    numbers_ = {"%n", "%a"};
    trees_ = {"%s", "%t"};
    const std::string next = fmt::format("@turn(%n - 1, {}, {}, {})", number(2), tree(2), tree(1));
    return fmt::format(R"(
      type Shrub {{ Bare, Bud(int32), Fork(Shrub, Shrub) }}
      def @call(%f: fn(int32) -> int32, %x: int32) {{ %f(%x) }}
      def @turn(%n: int32, %a: int32, %s: Shrub, %t: Shrub) -> int32 {{ if (%n < 1) {{ {} }} else {{ {} }} }}
      def @main(%n: int32) {{ @turn(%n, 5, Fork(Bud(%n), Fork(Bare, Bud(7))), Bud(3)) }})",
                       number(4), next);
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  std::string pick(const std::vector<std::string>& names) { return names[below(names.size())]; }
  std::string fresh(std::vector<std::string>& names) {
    return names.emplace_back(fmt::format("%v{}", count_++));
  }

  /// The names that `write` makes go out of scope after it.
  template <typename Write>
  std::string scoped(const Write& write) {
    const auto [numbers, trees] = std::pair(numbers_.size(), trees_.size());
    std::string text = write();
    numbers_.resize(numbers);
    trees_.resize(trees);
    return text;
  }

  std::string pattern(int depth) {
    switch (below(depth == 0 ? 2 : 6)) {
      case 0: return "_";
      case 1: return fresh(trees_);
      case 2: return "Bare";
      case 3: return "Bud(" + fresh(numbers_) + ")";
      default: return fmt::format("Fork({}, {})", pattern(depth - 1), pattern(depth - 1));
    }
  }

  std::string control(int depth, const std::function<std::string()>& arm) {
    if (below(2) == 0)
      return fmt::format("(if ({} < {}) {{ {} }} else {{ {} }})", number(depth - 1), number(0), arm(), arm());
    const bool on_pair = below(3) == 0;
    std::string text =
        "(match? (" + (on_pair ? fmt::format("({}, {})", tree(0), tree(0)) : tree(depth - 1)) + ") {";
    for (size_t clauses = 1 + below(3); clauses > 0; --clauses) {
      text += scoped([&] {
        const std::string head = on_pair ? fmt::format("({}, {})", pattern(1), pattern(2)) : pattern(2);
        return head + " => " + arm() + ", ";
      });
    }
    return text + (below(8) == 0 ? "" : "_ => " + arm()) + "})";
  }

  std::string tree(int depth) {
    switch (below(depth <= 0 ? 1 : 4)) {
      case 0: return pick(trees_);
      case 1: return "Bud(" + number(depth - 1) + ")";
      case 2: return fmt::format("Fork({}, {})", tree(depth - 1), tree(depth - 1));
      default: return control(depth, [&] { return tree(depth - 1); });
    }
  }

  std::string number(int depth) {
    switch (below(depth <= 0 ? 3 : 9)) {
      case 0: return std::to_string(below(9));
      case 1:
      case 2: return pick(numbers_);
      case 3:
      case 4: return fmt::format("({} {} {})", number(depth - 1), "+-*"[below(3)], number(depth - 1));
      case 5: {
        const std::string closure = scoped([&] {
          const std::string parameter = fresh(numbers_);
          return fmt::format("fn({}: int32) {{ {} }}", parameter, number(depth - 1));
        });
        return fmt::format(fmt::runtime(below(2) == 0 ? "@call({}, {})" : "({})({})"), closure, number(0));
      }
      default: return control(depth, [&] { return number(depth - 1); });
    }
  }

  std::mt19937 random_;
  std::vector<std::string> numbers_;
  std::vector<std::string> trees_;
  int count_ = 0;
};

TEST(RandomPrograms, AgreeWithTheInterpreterAndReleaseAllTheyMake) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const std::string text = ProgramWriter(seed).write();
    SCOPED_TRACE(text);
    const Module module = lowered(text);
    VirtualMachine vm(compile(module), {.threads = 1});
    Interpreter interpreter(module);
    for (const int turns : {0, 1, 4}) {
      const std::vector<ObjectRef> arguments = {int32(turns)};
      const std::string expected =
          outcome([&] { return interpreter.call(*module.find_function("main"), arguments); });
      ASSERT_EQ(outcome([&] { return vm.call("main", arguments); }), expected);
      ASSERT_LE(vm.memory_in_use(), idle_memory());
    }
  }
}

}  // namespace
}  // namespace relay::compiler
