#include "compiler/types/coverage.h"

#include <algorithm>

namespace relay::compiler::types {
namespace {

/// The question is NP-hard, so the search has limits.
constexpr int64_t kMaxWork = 20'000'000;
constexpr int kMaxDepth = 2'000;

/// The patterns that a clause has left to match, the next one last. Null matches anything.
using Row = std::vector<const Pattern*>;
/// Values for a row's columns, in the same order.
using Example = std::optional<std::vector<std::string>>;

const Pattern* unless_open(const Pattern& pattern) {
  return pattern.kind == Pattern::Kind::Wildcard || pattern.kind == Pattern::Kind::Variable ? nullptr
                                                                                            : &pattern;
}

/// Splits the values by the constructor in their next column, as in Maranget's "Warnings for pattern
/// matching".
class Search {
 public:
  explicit Search(const Module& module) : module_(module) {}

  Example unmatched(const std::vector<Row>& rows, size_t width, int depth) {
    if (rows.empty()) return std::vector<std::string>(width, "_");
    work_ += std::ssize(rows) * static_cast<int64_t>(width + 1);
    if (work_ > kMaxWork || depth > kMaxDepth) {
      fail(
          "this match is too intricate to check for missing cases\nend it with a clause for _, or write "
          "match?");
    }
    const auto is_open = [](const Row& row) { return std::ranges::count(row, nullptr) == std::ssize(row); };
    if (std::ranges::any_of(rows, is_open)) return std::nullopt;

    const auto example = std::ranges::find_if(rows, [](const Row& row) { return row.back() != nullptr; });
    if (example == rows.end()) return within(rows, {"_", 0, kOthers}, depth);
    const Pattern& pattern = *example->back();
    if (pattern.kind == Pattern::Kind::Tuple) return within(rows, {"", pattern.fields.size(), 0}, depth);

    const auto& constructors = module_.types[pattern.constructor.type].constructors;
    std::vector<bool> named(constructors.size());
    for (const Row& row : rows) {
      if (row.back()) named[row.back()->constructor.index] = true;
    }
    const auto case_of = [&](int i) { return Case{constructors[i].name, constructors[i].fields.size(), i}; };
    // If rows cover a constructor that none names, they cover the others too.
    if (const auto absent = std::find(named.begin(), named.end(), false); absent != named.end()) {
      return within(rows, case_of(static_cast<int>(absent - named.begin())), depth);
    }
    for (int i = 0; i < std::ssize(constructors); ++i) {
      if (Example found = within(rows, case_of(i), depth)) return found;
    }
    return std::nullopt;
  }

 private:
  static constexpr int kOthers = -1;

  struct Case {
    std::string name;
    size_t fields;
    int index;
  };

  Example within(const std::vector<Row>& rows, const Case& chosen, int depth) {
    std::vector<Row> remaining;
    for (const Row& row : rows) {
      const Pattern* next = row.back();
      if (next && next->kind == Pattern::Kind::Constructor && next->constructor.index != chosen.index)
        continue;
      Row& rest = remaining.emplace_back(row.begin(), row.end() - 1);
      for (size_t i = chosen.fields; i-- > 0;) rest.push_back(next ? unless_open(next->fields[i]) : nullptr);
    }
    Example found = unmatched(remaining, rows[0].size() - 1 + chosen.fields, depth + 1);
    if (!found) return found;
    std::string fields;
    for (size_t i = 0; i < chosen.fields; ++i, found->pop_back())
      fields += (i > 0 ? ", " : "") + found->back();
    found->push_back(fields.empty() && !chosen.name.empty() ? chosen.name : chosen.name + "(" + fields + ")");
    return found;
  }

  const Module& module_;
  int64_t work_ = 0;
};

}  // namespace

std::optional<std::string> missing_case(const Module& module, std::span<const Clause> clauses) {
  std::vector<Row> rows;
  for (const Clause& clause : clauses) rows.push_back({unless_open(clause.pattern)});
  const Example example = Search(module).unmatched(rows, 1, 0);
  return example ? std::optional(example->front()) : std::nullopt;
}

}  // namespace relay::compiler::types
