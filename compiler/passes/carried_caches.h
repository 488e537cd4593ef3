#pragma once

// A *cache* is a tensor that a loop or a stream extends along one axis, as a decoder does its keys and
// values. It is carried in its *stored form*, with that axis first, where the VM appends in place. The
// program still sees its own form, through a transpose that its readers take in.

#include <optional>
#include <unordered_set>

#include "compiler/ir/rewriter.h"

namespace relay::compiler {

/// The axis of unknown length along which the function, or one that it calls, joins something to `tensor`.
std::optional<int> growing_axis(const Module& module, const Function& function, Value tensor);

Shape with_axis_first(Shape shape, int axis);

/// The stored forms of the values in one builder.
class CarriedCaches {
 public:
  explicit CarriedCaches(Builder& builder) : b_(builder) {}

  struct Stored {
    Value tensor;
    int axis;
  };

  /// The program's form of a cache.
  Value unpack(Stored stored, DType dtype);
  /// The stored form of any tensor. It costs nothing for a cache that has only been extended.
  Value pack(Value tensor, int axis, DType dtype);
  /// Null unless the value is a cache that has only been extended.
  const Stored* find(Value tensor) const;

 private:
  friend class CacheRewriter;

  Builder& b_;
  std::unordered_map<int, Stored> forms_;
  /// The symbols that were read from data.
  std::unordered_set<Dim, Dim::Hash> computed_;
  std::unordered_set<const Function*> inlined_;
};

/// Copies a function so that each cache is extended in its stored form, also inside branches. A function that
/// is given one is inlined, once.
class CacheRewriter : public Rewriter {
 public:
  CacheRewriter(const Function& source, Builder& builder, CarriedCaches& caches);

 protected:
  Value rewrite(const Binding& binding, const Values& args) override;

  CarriedCaches& caches;

 private:
  bool only_renames(const Shape& from, const Shape& to) const;
  Values viewed_here(Values args);
  Value renamed(Value cache, const Shape& shape);
  Value rewrite_branch(const node::If& branch, Value condition);
  Value inline_call(const Function& callee, Values args);
};

}  // namespace relay::compiler
