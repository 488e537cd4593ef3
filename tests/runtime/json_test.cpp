#include "runtime/json.h"

#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::HasSubstr;

TEST(Json, KeepsOrderAndExactIntegers) {
  const JsonDocument document(
      "\xEF\xBB\xBF{\"z\": [-9223372036854775808, 18446744073709551615],\r\n\"a\": \"\\u00e9\"}");
  EXPECT_EQ(document.root().members().front().key, "z");
  EXPECT_EQ(document.root().at("z").list()[0].integer(), INT64_MIN);
  EXPECT_EQ(*document.root().at("z").list()[1].get_if<uint64_t>(), UINT64_MAX);
  EXPECT_EQ(document.root().at("a").string(), "é");
}

TEST(Json, MayNestAMillionDeep) {
  const JsonDocument document(std::string(1'000'000, '[') + std::string(1'000'000, ']'));
  int depth = 1;
  for (const JsonValue* value = &document.root(); !value->list().empty(); value = value->list().data())
    ++depth;
  EXPECT_EQ(depth, 1'000'000);
}

TEST(Json, ErrorsSayWhereOrWhat) {
  EXPECT_THAT(error_from([] { JsonDocument("[1,\n 2,]"); }), HasSubstr("line 2, column 4"));
  EXPECT_EQ(error_from([] { JsonDocument("[1, 2]").root().integer(); }),
            "expected an integer, found a list of 2");
  EXPECT_EQ(error_from([] { JsonDocument("2.0").root().integer(); }), "expected an integer, found 2.0");
  EXPECT_THAT(error_from([] { JsonDocument(R"({"a": 1, "a": 2})").root().at("a"); }),
              HasSubstr("appears twice"));
}

TEST(Json, DoesNotEndAtAZeroByte) {
  const std::string twelve_in_utf16 = {'1', 0, '2', 0};
  EXPECT_THAT(error_from([&] { JsonDocument(twelve_in_utf16).root(); }), HasSubstr("byte 1 is zero"));
}

TEST(Json, QuotesAnyBytes) { EXPECT_EQ(json_quote("a\"\n\xff"), "\"a\\\"\\n\xEF\xBF\xBD\""); }

}  // namespace
}  // namespace relay::test
