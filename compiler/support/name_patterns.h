#pragma once

#include <span>
#include <string>
#include <vector>

namespace relay::compiler {

/// The names that the patterns of --outputs choose, in their own order, each once. A pattern chooses the name
/// that equals it; or else those that it matches with a shell's wildcards; or else those that hold it. Throws
/// an Error if one chooses none.
std::vector<std::string> choose_names(std::span<const std::string> patterns,
                                      const std::vector<std::string>& names);

}  // namespace relay::compiler
