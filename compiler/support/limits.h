#pragma once

namespace relay::compiler {

/// How deep blocks, expressions, patterns, types and subgraphs may nest. Passes recurse on nesting.
inline constexpr int kMaxNesting = 256;

inline constexpr int kMaxRank = 32;

}  // namespace relay::compiler
