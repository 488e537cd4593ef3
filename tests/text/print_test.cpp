#include <random>

#include "tests/text/programs.h"

namespace relay::compiler {
namespace {

TEST(Printer, ShowsATypedModuleWithItsSizesAndChecks) {
  EXPECT_EQ(print_module(typed(R"(
    def @main(%x: Tensor[(n), float32], %"my y": Tensor[(?), float32], output_names=["z"]) {
      let %y: Tensor[(n), float32] = %"my y";
      %x * 0.1f
    })")),
            R"relay(#[version = "0.0.5"]

def @main(%x: Tensor[(n), float32], %"my y": Tensor[(?), float32], output_names=["z"]) -> Tensor[(n), float32] {
  dim d0 = axis_length(%"my y", 0);
  check(equal(n - d0, 0), "%y must have shape (", n, "), but has (", d0, ")");
  let %y: Tensor[(n), float32] = core.reshape(%"my y", shape=[n]);
  let %0: Tensor[(n), float32] = multiply(%x, 0.1f);
  %0
}
)relay");
}

TEST(Printer, KeepsExtremeNumbers) {
  EXPECT_EQ(
      eval("(2147483648, 9223372036854775807, -9223372036854775808, inff, -inff64, nanf, 5e-324f64, -0f)"),
      "(2147483648, 9223372036854775807, -9223372036854775808, inf, -inf, nan, 5e-324, -0)");
}

TEST(Printer, KeepsEveryBitOfEveryConstant) {
  std::mt19937_64 random(1);
  Module module = parse_module("def @main() { 0 }", "test.relay");
  for (int round = 0; round < 1500; ++round) {
    const auto dtype = static_cast<DType>(round % kDTypeCount);
    const std::vector<int64_t> shape(round % 5 == 0 ? 1 : 0, round % 4);
    // All ones in the high bits gives NaNs with payloads; none gives subnormals.
    uint64_t bits[] = {random(), random(), random()};
    const uint64_t high = ~uint64_t{0} << (8 * size_of(dtype) * 5 / 8);
    if (round % 3 != 0) bits[0] = round % 3 == 1 ? bits[0] | high : bits[0] & ~high;
    if (dtype == DType::Bool) bits[0] &= 0x010101;
    const NDArray tensor = NDArray::copy_of(dtype, shape, bits);
    module.functions[0].body.bindings[0].node = node::Constant{tensor};

    const std::string text = print_module(module);
    const NDArray read =
        parse_module(text, "printed").functions[0].body.bindings[0].as<node::Constant>()->value;
    ASSERT_EQ(format_tensor_type(read.dtype(), read.shape()), format_tensor_type(dtype, shape)) << text;
    ASSERT_EQ(std::memcmp(read.data(), tensor.data(), tensor.bytes()), 0) << text;
  }
}

TEST(Printer, KeepsSizesThatComeFromData) {
  EXPECT_EQ(run(kIota + R"(def @main() {
    let %x: Tensor[(n), float32] = @iota(6);
    dim k = size_from(ndarray_size(argwhere(%x > 3f), dtype="int64"));
    check(less(k, n), "too many: ", k);
    core.reshape(%x, shape=[k, floor_div(n, k)]) + 1f
  })"),
            "[1 2 3 4 5 6]");
  EXPECT_THAT(run_error(kIota + R"(def @main() {
    dim n = axis_length(@iota(6), 0); check(less(n, 5), "too many: ", n); () })"),
              HasSubstr("too many: 6"));
}

TEST(Printer, TellsApartConstructorsOfOneName) {
  EXPECT_EQ(run("type Mine { Nil } def @main() { (Nil, @length(Cons(1, List.Nil))) }"), "(Nil, 1)");
}

TEST(Printer, KeepsWhichFunctionsAreExported) {
  const Module module = typed(print_module(typed("def @main() { @length(Cons(1, Nil)) }")));
  for (const Function& function : module.functions) EXPECT_EQ(function.exported, function.name == "main");
}

}  // namespace
}  // namespace relay::compiler
