#include "compiler/support/name_patterns.h"

#include <fnmatch.h>

#include <unordered_set>

#include "runtime/error.h"
#include "runtime/wording.h"

namespace relay::compiler {

std::vector<std::string> choose_names(std::span<const std::string> patterns,
                                      const std::vector<std::string>& names) {
  const std::unordered_set<std::string_view> known(names.begin(), names.end());
  std::unordered_set<std::string_view> chosen;
  const auto choose_matches = [&](const std::string& pattern) {
    bool found = false;
    for (const std::string& name : names) {
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) != 0) continue;
      chosen.insert(name);
      found = true;
    }
    return found;
  };
  for (const std::string& pattern : patterns) {
    if (known.contains(pattern)) {
      chosen.insert(pattern);
    } else if (pattern.empty() || !(choose_matches(pattern) || choose_matches("*" + pattern + "*"))) {
      fail(
          "no value is named like {:?}{}\nvalues inside a loop, a branch or another function cannot be "
          "outputs",
          pattern, did_you_mean(pattern, names));
    }
  }
  std::vector<std::string> ordered;
  for (const std::string& name : names) {
    if (chosen.erase(name) != 0) ordered.push_back(name);
  }
  return ordered;
}

}  // namespace relay::compiler
