#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/module.h"

namespace relay::compiler::text {

/// `%name` or `@name`, in quotes if the lexer needs them.
std::string spell(char sigil, std::string_view name);

/// Hands out names that differ from each other.
class UniqueNames {
 public:
  /// `wanted`, or that with a number after it.
  std::string take(const std::string& wanted);
  /// `prefix` and the next free number.
  std::string take_numbered(const std::string& prefix);
  bool contains(const std::string& name) const { return taken_.contains(name); }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> next_number_;
};

/// Names for the values and sizes of one function, given as they are first asked for.
class FunctionNames {
 public:
  /// The parameters keep their own names, by which a host passes them.
  explicit FunctionNames(const Function& function);

  std::string value(Value value);
  /// A field of a tuple, written so that it cannot be taken for a variable with a dot in its name.
  std::string field(Value tuple, int index);
  const std::string& size(const Dim& symbol);

 private:
  const Function& function_;
  UniqueNames value_names_;
  UniqueNames size_names_;
  std::vector<std::string> values_;
  std::unordered_map<Dim, std::string, Dim::Hash> sizes_;
};

}  // namespace relay::compiler::text
