#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::partial_eval {

/// What the references made in a function hold at the point that is being built. Every write is still made at
/// run time, so to forget is always safe.
class Store {
 public:
  struct Mark {
    size_t changes;
    int64_t era;
  };

  /// What some code has written.
  struct Writes {
    std::vector<Value> references;
    bool anywhere = false;
  };

  void create(Value reference, Value content) { set(reference, content); }
  /// A reference that was not created here may be any of those that were.
  void write(Value reference, Value content);
  /// None if the content is not known.
  Value read(Value reference) const;

  void forget(const Writes& writes);
  void forget_all() { era_ = ++last_era_; }

  Mark mark() const { return {changes_.size(), era_}; }
  /// Goes back to what was known at the mark, and adds what was written since to `writes`.
  void undo(Mark mark, Writes& writes);

 private:
  /// It counts only in the era of its writing.
  struct Content {
    Value value;
    int64_t era = 0;
  };
  struct Change {
    Value reference;
    Content before;
  };

  void set(Value reference, Value content);

  std::unordered_map<int, Content> contents_;
  std::vector<Change> changes_;
  int64_t era_ = 0;
  int64_t last_era_ = 0;
};

}  // namespace relay::compiler::partial_eval
