#include "compiler/ir/builder.h"
#include "tests/text/programs.h"

namespace relay::compiler {
namespace {

TEST(Parser, GivesInfixOperatorsTheirPrecedence) {
  EXPECT_EQ(eval("(1 + 2 * 3, 8 - 2 - 1, 8 / 2 / 2, 1 < 2 == 3 < 4, -(1 + 1) * 3, 5 -1)"),
            "(7, 5, 2, 1, -6, 4)");
}

TEST(Parser, TypesNumbersByTheirSuffix) {
  EXPECT_EQ(
      result_type(
          "def @main() { (1, -2147483648, 2147483648, 1i16, 1u8, 1f, 1.5, 1f16, 1bf16, 1e3f64, True) }"),
      "(int32, int32, int64, int16, uint8, float32, float32, float16, bfloat16, float64, bool)");
  EXPECT_THAT(compile_error("def @main() { 128i8 }"), HasSubstr("outside the range of int8"));
  EXPECT_THAT(compile_error("def @main() { 9223372036854775808 }"), HasSubstr("outside the range of int64"));
  EXPECT_THAT(compile_error("def @main() { 1e9f16 }"), HasSubstr("outside the range of float16"));
  EXPECT_THAT(compile_error("def @main() { 12abc }"), HasSubstr("not a number"));
}

TEST(Parser, ReadsTheNamesThatFrameworksGive) {
  EXPECT_EQ(eval(R"(
    let %conv1.weight = 1; let %onnx::Conv_5 = 2; let %model/bias:0: int32 = 3; let %"a b" = 4;
    let %t = ((5, 6), 7); let %t.1 = 8; let %x:int32 = 10;
    (%conv1.weight, %onnx::Conv_5, %model/bias:0, %"a b", %t.0.1, %t.1, (%t).1, %x-1, %x/2)
  )"),
            "(1, 2, 3, 4, 6, 8, 7, 9, 5)");
}

TEST(Parser, SkipsWhatOnlySteersTvm) {
  EXPECT_EQ(run("\xEF\xBB\xBF#[version = \"0.0.5\"]\r\nextern type Storage\r\n// note\r\n" + std::string(R"(
    def @main(hash="1f", virtual_device=VirtualDevice(device_type=1, target=Target(kind='llvm', keys={'cpu'}))) {
      %0 = fn (%p {virtual_device=VirtualDevice(device_type=1)}: int32 /* a /* nested */ one */, Primitive=1) { %p };
      %0(3)
    })")),
            "3");
  EXPECT_EQ(run("fn () { 4 }"), "4");
}

TEST(Parser, LetsALetShadowTheNameThatItUses) { EXPECT_EQ(eval("let %x = 1; let %x = %x + 1; %x"), "2"); }

TEST(Parser, ReadsALetAsTheValueOfAnother) {
  EXPECT_EQ(eval("let %a = let %b = 2; %0 = %b * %b; %0 + 1; let %b = 10; %a + %b"), "15");
}

TEST(SharedNodes, RunOnceIfUsedAndNeverIfNot) {
  EXPECT_EQ(eval(R"(
    let %r = ref(0);
    %0 = ref_write(%r, ref_read(%r) + 1);
    %1 = ref_write(%r, 100);
    (%0, %0); ref_read(%r)
  )"),
            "1");
}

TEST(SharedNodes, SinkIntoTheOnlyBranchThatUsesThem) {
  EXPECT_EQ(eval("%0 = @nth(Cons(1, Nil), 3); if (False) { %0 } else { 2 }"), "2");
}

TEST(SharedNodes, RiseOutOfTheBranchThatTvmPrintedThemIn) {
  EXPECT_EQ(eval("if (False) { %0 = 20 + 1; %0 } else { %0 * 2 }"), "42");
  EXPECT_THAT(compile_error("def @main() { if (True) { let %x = 1; %0 = %x + 1; %0 } else { %0 } }"),
              HasSubstr("needs %x is used where that variable is not in scope"));
}

TEST(SharedNodes, TakeTheirLetsWithThem) {
  EXPECT_EQ(eval("let %r = ref(1); %0 = (let %u = ref_write(%r, 2); 0); ref_read(%r)"), "1");
}

TEST(LocalFunctions, MayCallEachOther) {
  EXPECT_EQ(eval(R"(
    let %limit = 0;
    let %not = fn(%b: bool) { logical_not(%b) };
    let %even = fn(%n: int32) { if (%n == %limit) { True } else { %odd(%n - 1) } };
    let %odd = fn(%n) { if (%n == %limit) { %not(True) } else { %even(%n - 1) } };
    let %both = fn(%n: int32) { (%even(%n), %odd(%n)) };
    (%both(10), %both(7))
  )"),
            "((1, 0), (0, 1))");
}

TEST(LocalFunctions, PreferAnEarlierNameToALaterOne) {
  EXPECT_EQ(eval("let %g = fn() { 1 }; let %f = fn() { %g() }; let %g = fn() { 2 }; (%f(), %g())"), "(1, 2)");
}

TEST(Parser, DoesNotRecurseOnLength) {
  constexpr int kLength = 100'000;
  std::string shared = "def @main(%x: int32) { %0 = %x;";
  for (int i = 0; i < kLength; ++i) shared += fmt::format("%{} = nn.relu(%{});", i + 1, i);
  const Module module = parse_module(shared + fmt::format("%{} }}", kLength), "long.relay");
  EXPECT_EQ(module.functions[0].body.bindings.size(), kLength);
}

TEST(Parser, RefusesDeepNesting) {
  for (const char* opening : {"(", "if (True) { 1 } else { ", "fn() { ", "- "}) {
    const std::string closing = opening[0] == '(' ? ")" : opening[0] == '-' ? "" : "}";
    EXPECT_THAT(
        compile_error("def @main() { " + repeat(opening, 5000) + "{ 1 }" + repeat(closing, 5000) + " }"),
        HasSubstr("nested more than 256 deep"));
  }
  std::string sinking = "def @main(%c: bool) { %0 = 1;";
  for (int i = 0; i < 5000; ++i) sinking += fmt::format("%{} = if (%c) {{ %{} }} else {{ 0 }};", i + 1, i);
  EXPECT_THAT(compile_error(sinking + "%5000 }"), HasSubstr("nested more than 256 deep"));
}

TEST(SyntaxErrors, ShowThePlaceAndTheCause) {
  EXPECT_EQ(compile_error("def @main(%x: int32) {\n  let %y = %x + ;\n  %y\n}"),
            "test.relay:2:17: error: expected a value, but found ';'\n"
            "  2 |   let %y = %x + ;\n"
            "    |                 ^");
  const std::pair<const char*, const char*> mistakes[] = {
      {"def @main() { (1 }", "expected ')' to close the '(' at line 1, column 15"},
      {"def @main() { 1 /* open", "this comment never ends"},
      {"def @main() { %y }", "no variable named %y"},
      {"def @main() { @nowhere(1) }", "no function named @nowhere"},
      {"def @main(%x: Tensor[(2), float]) { %x }", "expected an element type"},
      {"def @main(%x: Tensor[(-1), float32]) { %x }", "write ? for a length"},
      {"def @main(%x: Tensor[(4294967296, 4294967296), int8]) { %x }", "is too large"},
      {"def @main(%x: List) { %x }", "List takes 1 type argument"},
      {"def @main(%x: int32, %x: int32) { %x }", "two parameters named %x"},
      {"def @f() { 1 } def @f() { 2 }", "@f is already defined"},
      {"def @main() { Cons(1) }", "Cons takes 2 fields, but is given 1"},
      {"def @main() { match ((1, 2)) { (%a, %a) => %a } }", "names %a twice"},
      {"def @main() { meta[relay.Constant][0] }", "show_meta_data=True"},
      {"def @main() { meta[relay.Constant][0] } #[metadata] {\"root\": 1", "damaged or cut short"},
      {"\xFF\xFE"
       "d",
       "UTF-16"},
  };
  for (const auto& [text, cause] : mistakes) EXPECT_THAT(compile_error(text), HasSubstr(cause));
}

TEST(SyntaxErrors, ListAllUnknownOperatorsAtOnce) {
  EXPECT_THAT(compile_error("def @f() { nn.zebra(1, how=Odd(3)) } def @main() { aardvark(nn.zebra(2)) }"),
              HasSubstr("operators: aardvark, nn.zebra"));
}

TEST(SyntaxErrors, AreAllThatAnyPrefixOfAProgramGives) {
  const std::string text = R"(type T[A] { C(A, fn(A) -> ref(A)), D }
    kernel @k(x: Buffer[(n), int32], out y: Buffer[(n), int32]) { for i in range(n) { y[i] = x[i] % 2; } }
    def @main(%x: Tensor[(n, 2), float32]) { let %f = fn[A](%a: A) { %a }; %0 = sum(%x, axis=[0]);
      match? (D, %f(%0)) { (C(%a, _), _) => "x", } })";
  for (size_t length = 0; length < text.size(); ++length) {
    EXPECT_NO_THROW(compile_error(text.substr(0, length)));
    EXPECT_NO_THROW(compile_error(text.substr(0, length) + text.substr(length + 1)));
  }
}

// The tensor record holds the int32 vector 7, -2.
constexpr const char* kMetadata = R"(#[metadata]
{"root": 1, "nodes": [
  {"type_key": ""},
  {"type_key": "Map", "keys": ["relay.Constant", "relay.attrs.ScanopAttrs", "tir.SizeVar", "tir.Mul", "runtime.BoxInt"],
   "data": [2, 4, 7, 10, 13]},
  {"type_key": "Array", "data": [3]}, {"type_key": "relay.Constant", "attrs": {"data": "0"}},
  {"type_key": "Array", "data": [5]},
  {"type_key": "relay.attrs.ScanopAttrs", "attrs": {"axis": "0", "dtype": "", "exclusive": "6"}},
  {"type_key": "IntImm", "attrs": {"dtype": "bool", "value": "1"}},
  {"type_key": "Array", "data": [8]}, {"type_key": "tir.SizeVar", "attrs": {"name": "9"}},
  {"type_key": "runtime.String", "repr_str": "n"},
  {"type_key": "Array", "data": [11]}, {"type_key": "tir.Mul", "attrs": {"a": "8", "b": "12"}},
  {"type_key": "IntImm", "attrs": {"dtype": "int32", "value": "2"}},
  {"type_key": "Array", "data": [14]}, {"type_key": "runtime.BoxInt", "repr_str": "2"}],
 "b64ndarrays": ["P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAAgAQACAAAAAAAAAAgAAAAAAAAABwAAAP7///8="]})";

TEST(Metadata, GivesConstantsAttributesAndSizes) {
  EXPECT_EQ(run(R"(def @main() {
    (cumsum(meta[relay.Constant][0], meta[relay.attrs.ScanopAttrs][0]),
     split(meta[relay.Constant][0], indices_or_sections=meta[runtime.BoxInt][0]))
  })" + std::string(kMetadata)),
            "([0 7], ([7], [-2]))");
  EXPECT_EQ(result_type(R"(
    def @main(%x: Tensor[(meta[tir.SizeVar][0]), int8]) -> Tensor[(meta[tir.Mul][0]), int8] { concatenate((%x, %x)) }
  )" + std::string(kMetadata)),
            "Tensor[(2 * n), int8]");
  EXPECT_THAT(compile_error("def @main() { meta[relay.Constant][1] }" + std::string(kMetadata)),
              HasSubstr("there is no relay.Constant 1"));
}

TEST(Metadata, RefusesASizeThatSharesItsPartsWithoutEnd) {
  std::string nodes = R"({"type_key": "Map", "keys": ["tir.Mul"], "data": [1]},
    {"type_key": "Array", "data": [43]}, {"type_key": "runtime.String", "repr_str": "n"},
    {"type_key": "tir.SizeVar", "attrs": {"name": "2"}})";
  for (int i = 3; i < 43; ++i) {
    nodes += fmt::format(R"(, {{"type_key": "tir.Mul", "attrs": {{"a": "{0}", "b": "{0}"}}}})", i);
  }
  const std::string main = "def @main(%x: Tensor[(meta[tir.Mul][0]), int8]) { %x }";
  EXPECT_THAT(compile_error(main + R"( #[metadata] {"root": 0, "nodes": [)" + nodes + "]}"),
              HasSubstr("too many parts"));
}

TEST(Imports, BecomeGlobalFunctions) {
  std::string path;
  const auto import_model = [&](Module& module, const std::string& given, const std::string& name,
                                const std::vector<std::string>&) {
    path = given;
    Builder b(module);
    const Value x = b.parameter(TensorType{DType::Int32, {Dim::size("batch")}}, "x");
    module.functions.push_back(b.finish(name, b.call("add", {x, x})));
    return std::vector{static_cast<FunctionId>(module.functions.size()) - 1};
  };
  const std::string text = R"(
    def @main() { (@twice(full(2, shape=[3])), @map(@twice, Cons(full(1, shape=[1]), Nil))) }
    import "net/model.onnx" as @twice)";
  EXPECT_EQ(run_main(infer_types(parse_module(text, "work/loop.relay", {import_model}))),
            "([4 4 4], Cons([2], Nil))");
  EXPECT_EQ(path, "work/net/model.onnx");
}

}  // namespace
}  // namespace relay::compiler
