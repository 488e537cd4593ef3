// Values on their way from the command line and back to it.

#include "runtime/adt.h"
#include "runtime/reference.h"
#include "tests/runtime/helpers.h"
#include "tools/cli/common/expect.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/json_input.h"
#include "vm/value_text.h"

namespace relay::test {
namespace {

using testing::HasSubstr;
using Kind = ValueType::Kind;

enum : TypeId { kInt, kMatrix, kList, kPair, kReference };

const TypeTable kTypes = {
    {.kind = Kind::Tensor, .dtype = DType::Int32},
    {.kind = Kind::Tensor, .dtype = DType::Float32, .shape = {{.name = "n"}, {2}}},
    {.kind = Kind::Data, .name = "List", .constructors = {{"Cons", 1, {kInt, kList}}, {"Nil", 2, {}}}},
    {.kind = Kind::Tuple, .parts = {kMatrix, kList}},
    {.kind = Kind::Reference, .parts = {kInt}},
};

std::string text_of(const ObjectRef& value, decltype(write_json_value) write = write_readable_value) {
  std::string text;
  write(value, kTypes, [&](std::string_view part) { text += part; });
  text.pop_back();
  return text;
}

ObjectRef parse(const std::string& json, TypeId type) { return parse_json_value(json, kTypes, type); }

/// JSON after a trip through a vector of `dtype`, or the error.
std::string through(DType dtype, const std::string& json) {
  try {
    return text_of(parse_json_value(json, {{.kind = Kind::Tensor, .dtype = dtype, .shape = {{}}}}, 0),
                   write_json_value);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(JsonValues, KeepTheirStructure) {
  const std::string json =
      R"([[[1.5, 2.0]], {"constructor": "Cons", "fields": [3, {"constructor": "Nil", "fields": []}]}])";
  EXPECT_EQ(text_of(parse(json, kPair), write_json_value), json);
  EXPECT_EQ(text_of(parse(json, kPair)), "(Tensor[(1, 2), float32] [[1.5, 2.0]], Cons(3, Nil))");
  EXPECT_EQ(text_of(parse(R"({"reference": 4})", kReference)), "ref(4)");
}

TEST(JsonValues, KeepEveryBitOfANumber) {
  const std::pair<DType, std::string> exact[] = {
      {DType::Int64, "[-9223372036854775808, 9223372036854775807]"},
      {DType::UInt64, "[18446744073709551615]"},
      {DType::Int8, "[-128, 127]"},
      {DType::Bool, "[true, false]"},
      {DType::Float32, R"([0.1, -0.0, 1e-45, 3.4028235e+38, "NaN", "Infinity", "-Infinity"])"},
      {DType::Float64, "[0.30000000000000004, 5e-324]"},
      {DType::Float16, "[0.1, 65500.0]"},
      {DType::BFloat16, "[3.14]"}};
  for (const auto& [dtype, json] : exact) EXPECT_EQ(through(dtype, json), json);
}

TEST(JsonValues, AreNeverWrappedOrTruncated) {
  EXPECT_EQ(through(DType::Int8, "[128]"), "128 is not a value of type int8");
  EXPECT_EQ(through(DType::Int8, "[-129]"), "-129 is not a value of type int8");
  EXPECT_EQ(through(DType::UInt64, "[-1]"), "-1 is not a value of type uint64");
  EXPECT_EQ(through(DType::Int32, "[1.5]"), "1.5 is not a value of type int32");
  EXPECT_EQ(through(DType::Bool, "[2]"), "2 is not a value of type bool");
  EXPECT_EQ(through(DType::Float16, "[70000]"), "70000 is not a value of type float16");
  EXPECT_EQ(through(DType::Int32, "[3.0, 1e3]"), "[3, 1000]");
}

TEST(JsonValues, GiveEmptyTensorsTheirShape) {
  const std::string json = R"({"dtype": "float32", "shape": [0, 2], "data": []})";
  EXPECT_EQ(text_of(parse("[]", kMatrix), write_json_value), json);
  EXPECT_EQ(text_of(parse(json, kMatrix), write_json_value), json);
}

TEST(JsonValues, ThatDoNotFitNameThePlace) {
  const auto refusal = [](const std::string& json) { return error_from([&] { parse(json, kPair); }); };
  EXPECT_EQ(refusal(R"([[], {"constructor": "Cons", "fields": [1, {"constructor": "Nill"}]}])"),
            "at [1].fields[1]: List has no constructor \"Nill\"; it has Cons, Nil");
  EXPECT_THAT(refusal("[[[1, 2], [3]], 0]"), HasSubstr("at [0]: a tensor's rows must be alike"));
  EXPECT_THAT(refusal(R"([{"dtype": "int8", "shape": [3], "data": [1]}, 0])"),
              HasSubstr("\"shape\" is (3,)"));
  EXPECT_THAT(refusal("[" + std::string(100, '[') + std::string(100, ']') + ", 0]"),
              HasSubstr("at most 64 deep"));
  EXPECT_THAT(refusal("[[[NaN, 1]], 0]"), HasSubstr("need quotes"));
  EXPECT_THAT(refusal("[1]"), HasSubstr("is written as a list of 2, not as a list of 1"));
}

TEST(JsonValues, MayBeAListOfAMillion) {
  ObjectRef list = ADT::make(2, {});
  const ObjectRef seven = parse("7", kInt);
  for (int i = 0; i < 1'000'000; ++i) list = ADT::make(1, {seven, list});
  const ObjectRef copy = parse(text_of(list, write_json_value), kList);
  EXPECT_EQ(text_of(copy).size(), (std::string_view("Cons(7, )").size() * 1'000'000) + 3);
}

TEST(PrintedValues, ShortenLargeTensors) {
  const NDArray tensor = NDArray::empty(DType::Int32, {2, 100});
  for (int32_t i = 0; i < 200; ++i) tensor.data_as<int32_t>()[i] = i;
  EXPECT_EQ(text_of(tensor),
            "Tensor[(2, 100), int32]\n"
            "[[0, 1, 2, ..., 97, 98, 99],\n"
            " [100, 101, 102, ..., 197, 198, 199]]");
  EXPECT_LT(text_of(NDArray::zeros(DType::Int8, std::vector<int64_t>(20, 2))).size(), 10'000U);
}

TEST(PrintedValues, EndAtACycle) {
  const Ref<Reference> cell = make_object<Reference>(nullptr);
  cell->write(ADT::tuple({cell}));
  EXPECT_EQ(text_of(cell), "ref((ref(...),))");
  EXPECT_THAT(error_from([&] { text_of(cell, write_json_value); }), HasSubstr("reference to itself"));
  cell->write(nullptr);
}

const Signature kSignature{{{"k", kInt}, {"a=b", kMatrix}, {"m", kMatrix}}, kMatrix};

std::string arguments_from(const InputOptions& options) {
  try {
    return text_of(ADT::tuple(read_inputs(options, kTypes, kSignature, "@main")), write_json_value);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Inputs, ComeByNameAndThenByPosition) {
  EXPECT_EQ(arguments_from({{"-3", "[[5,6]]", "%a=b=[[1,2]]"}}), "[-3, [[1.0, 2.0]], [[5.0, 6.0]]]");
  EXPECT_EQ(arguments_from({{"k=1", "k=2"}}), "%k is given twice");
  EXPECT_THAT(arguments_from({{"z=1"}}), HasSubstr("@main has no input named 'z'"));
  EXPECT_THAT(arguments_from({{"1", "[]"}}), HasSubstr("missing: %m: Tensor[(n, 2), float32]"));
  EXPECT_THAT(arguments_from({{"1", "[]", "[]", "4"}}), HasSubstr("takes 3 inputs, but got 4"));
  EXPECT_THAT(arguments_from({{"1st.bin"}}), HasSubstr("neither a file nor a literal"));
}

TEST(Inputs, AreFilledAtTheSizesOfThoseGiven) {
  EXPECT_EQ(arguments_from({{"m=[[5,6],[7,8]]"}, Fill::Ones}),
            "[1, [[1.0, 1.0], [1.0, 1.0]], [[5.0, 6.0], [7.0, 8.0]]]");
  EXPECT_EQ(arguments_from({{}, Fill::Zeros}), "[0, [[0.0, 0.0]], [[0.0, 0.0]]]");
  EXPECT_THAT(arguments_from({{}, Fill::Zeros, {{"n", 0}}}), HasSubstr(R"("shape": [0, 2])"));
  EXPECT_THAT(arguments_from({{}, Fill::Zeros, {{"batch", 2}}}), HasSubstr("dimension named 'batch'"));
  EXPECT_EQ(arguments_from({.fill = Fill::Random, .seed = 1}),
            arguments_from({.fill = Fill::Random, .seed = 1}));
  EXPECT_NE(arguments_from({.fill = Fill::Random, .seed = 1}),
            arguments_from({.fill = Fill::Random, .seed = 2}));
}

TEST(Results, TakeTheModelsNamesAndKeepThemDistinct) {
  const auto names = [](const std::vector<std::string>& declared) {
    const ObjectRef one = parse("1", kInt);
    std::string text;
    for (const NamedTensor& named :
         result_tensors(ADT::tuple({one, ADT::tuple({one, one}), one}), {.output_names = declared})) {
      text += named.name + " ";
    }
    return text;
  };
  EXPECT_EQ(names({}), "output_0 output_1 output_2 output_3 ");
  EXPECT_EQ(names({"y", "rest", "y"}), "y rest_0 rest_1 y_3 ");
  EXPECT_EQ(names({"y", "rest"}), "y rest_0 rest_1 output_2 ");
}

TEST(Expectations, AllowRoundingAndNothingElse) {
  const auto verdict = [](const std::string& actual, const std::string& expected, Tolerance tolerance = {}) {
    return error_from(
        [&] { check_expected(parse(actual, kMatrix), {"", expected, tolerance}, kTypes, kSignature); });
  };
  EXPECT_EQ(verdict(R"([[1.0005, "nan"], [0, "inf"]])", R"([[1, "nan"], [1e-8, "inf"]])"), "(no error)");
  EXPECT_THAT(verdict("[[1.01, 2], [3, 5]]", "[[1, 2], [3, 4]]"),
              HasSubstr("output_0: 2 of 4 elements differ, most at [1, 1], where it is 5.0, not 4.0"));
  EXPECT_THAT(verdict(R"([[1, "nan"]])", "[[1, 2]]"), HasSubstr("it is nan, not 2.0"));
  EXPECT_THAT(verdict("[[1, 1e38]]", R"([[1, "inf"]])"), HasSubstr("not inf"));
  EXPECT_THAT(verdict("[[1, 2]]", "[]"), HasSubstr("not Tensor[(0, 2), float32]"));
  EXPECT_THAT(verdict("[[1.0005, 2]]", "[[1, 2]]", {0, 0}), HasSubstr("1 of 2"));
}

}  // namespace
}  // namespace relay::test
