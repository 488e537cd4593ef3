#include <gtest/gtest.h>
#include "compiler/text/print.h"
#include "tests/listing/listing.h"

namespace relay::compiler::test {
namespace {

/// Also checks that the listing reads back as itself.
std::string printed(const std::string& text) {
  const std::string listing = listing_of(typed_module(text));
  EXPECT_EQ(listing_of(typed_module(listing)), listing);
  return listing;
}

TEST(Printing, ShowsDataTypesAndPatterns) {
  EXPECT_EQ(printed(R"(
    type Shape2 { Square(int32), Point }
    def @main(%s: Shape2) { match (%s) { Square(%side) => Square(%side * 2), _ => Point } }
  )"),
            R"(
type Shape2 {
  Square(int32),
  Point,
}

def @main(%s: Shape2[]) -> Shape2[] {
  let %0: Shape2[] = match (%s) {
    Square(%side) => {
      let %1: int32 = multiply(%side, 2);
      let %2: Shape2[] = Square(%1);
      %2
    },
    _ => {
      let %3: Shape2[] = Point;
      %3
    },
  };
  %0
}
)");
}

TEST(Printing, GivesShadowedValuesDistinctNames) {
  EXPECT_EQ(printed(R"(
    def @main(%x: float32) {
      let %x = exp(%x);
      let %x = log(%x);
      (%x,)
    }
  )"),
            R"(
def @main(%x: float32) -> (float32,) {
  let %x_0: float32 = exp(%x);
  let %x_1: float32 = log(%x_0);
  let %0: (float32,) = (%x_1,);
  %0
}
)");
}

TEST(Printing, LeavesOutAttributesThatHaveTheirDefault) {
  EXPECT_EQ(printed(R"(
    def @main(%x: Tensor[(1, 4, 1), float32]) {
      prim.scan(prim.scan(%x, kind="sum", exclusive=False), kind="sum", exclusive=True)
    }
  )"),
            R"relay(
def @main(%x: Tensor[(1, 4, 1), float32]) -> Tensor[(1, 4, 1), float32] {
  let %0: Tensor[(1, 4, 1), float32] = prim.scan(%x, kind="sum");
  let %1: Tensor[(1, 4, 1), float32] = prim.scan(%0, kind="sum", exclusive=True);
  %1
}
)relay");
}

TEST(Printing, PutsTensorsInTheMetadataAsTvmDoes) {
  Module module = typed_module("def @main() { 0 }");
  module.functions[0].body.bindings[0].node = node::Constant{floats({0}, {})};  // It has no literal.
  const std::string text = print_module(module);
  EXPECT_EQ("\n" + text.substr(text.find("#[metadata]")), R"(
#[metadata]
{
  "root": 1,
  "nodes": [
    {
      "type_key": ""
    },
    {
      "type_key": "Map",
      "keys": [
        "relay.Constant"
      ],
      "data": [
        2
      ]
    },
    {
      "type_key": "Array",
      "data": [
        3
      ]
    },
    {
      "type_key": "relay.Constant",
      "attrs": {
        "data": "0"
      }
    }
  ],
  "b64ndarrays": [
    "P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAIgAQAAAAAAAAAAAAAAAAAAAAAA"
  ]
}
)");
}

}  // namespace
}  // namespace relay::compiler::test
