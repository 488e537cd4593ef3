#pragma once

#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/bytecode/writer.h"

namespace relay::compiler::bytecode {

/// A `List[Tensor[(?)]]` may be passed as a `List[Tensor[(3)]]` unchecked, and so may references and
/// closures. The sizes are checked instead as each tensor comes out. That is needed only for tensors of an
/// element type and rank that the module somewhere leaves open inside such a type.
class NarrowingChecks {
 public:
  explicit NarrowingChecks(const Module& module);

  bool needs_check(const Type& type) const;
  /// Checks a value that came out of a constructor's value, a reference or a call of an unknown closure.
  void check(Writer& out, const PlaceRef& place, const Type& type) const;

 private:
  void scan(const Type& type, bool is_wrapped);

  std::set<std::pair<DType, int>> open_;
  std::unordered_set<const TypeNode*> scanned_[2];
};

}  // namespace relay::compiler::bytecode
