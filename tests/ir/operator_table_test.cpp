// What each entry of the operator table must say for the reference.

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

/// The fewest and the most inputs that names such as "data, weight[, bias]" or "data, indices..." allow.
std::pair<int, int> named_input_counts(std::string_view names) {
  const auto count = [](std::string_view text) {
    return text.empty() ? 0 : 1 + static_cast<int>(std::ranges::count(text, ','));
  };
  // A list may be empty only if another input comes before it.
  if (names.ends_with("...")) return {std::max(count(names) - 1, 1), kVariadic};
  return {count(names.substr(0, names.find('['))), count(names)};
}

TEST(OperatorTable, DescribesEachOperatorInOneSentence) {
  ASSERT_FALSE(all_ops().empty());
  for (const Op* op : all_ops()) {
    EXPECT_TRUE(op->summary.ends_with('.')) << op->name << " needs .describes(inputs, sentence)";
    EXPECT_EQ(op->summary.find(". "), std::string::npos) << op->name << ": " << op->summary;
  }
}

TEST(OperatorTable, NamesAsManyInputsAsEachOperatorTakes) {
  for (const Op* op : all_ops()) {
    EXPECT_EQ(named_input_counts(op->inputs), std::pair(op->min_inputs, op->max_inputs))
        << op->name << "(" << op->inputs << ")";
  }
}

}  // namespace
}  // namespace relay::compiler
