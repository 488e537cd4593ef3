#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/text/lexer.h"

namespace relay::compiler::text {

/// What the `%` names of one global function mean.
class LocalNames {
 public:
  struct Meaning {
    Value value;
    /// If there is no value: the function of that number in a run of `let`s (see FunctionParser::Run).
    int run = -1;
    int member = -1;
  };

  /// The name holds until a `leave` with an earlier mark.
  void bind(const std::string& name, Meaning meaning);
  /// The same, but only where nothing else has that name.
  void bind_ahead(const std::string& name, Meaning meaning);
  /// A shared node's name holds to the end of the function, as TVM may print its later uses in other blocks.
  void bind_shared(const std::string& name, Value value);

  /// Whether the name means `first` or a value made after it.
  bool was_bound_since(const std::string& name, Value first) const;

  size_t mark() const { return bound_.size(); }
  void leave(size_t mark);

  /// Reads the name of a variable that is being defined.
  std::string parse_definition(Lexer& lexer);
  /// Reads a use: the longest name in scope that the next token starts with, so that `%t.0` is a projection
  /// unless a variable has that very name.
  Meaning parse_use(Lexer& lexer) const;

 private:
  struct Entry {
    Meaning meaning;
    /// Of a name's entries, the one with the highest priority counts.
    int64_t priority;
  };
  struct Entries {
    std::vector<Entry> scoped;
    Entry shared{{}, -1};
  };

  Entries& entries_for(const std::string& name);
  const Meaning* find(const std::string& name) const;

  std::unordered_map<std::string, Entries> names_;
  std::vector<Entries*> bound_;
  size_t longest_ = 0;
  /// The names that were defined without quotes though they span several tokens, by their first token.
  std::unordered_map<std::string_view, std::set<std::string_view>> loose_names_;
  int64_t clock_ = 0;
};

}  // namespace relay::compiler::text
