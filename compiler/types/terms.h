#pragma once

// Types while they are being inferred. A term may have holes, and a tensor in it is either *rigid*, as an
// annotation or a built value gave it, or *flexible*: it widens to `?` where the tensors that flow into it
// differ. Holes only fill and tensors only widen, so inference ends.

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler::types {

using Term = int;
/// Stands for the type of a value of which nothing is known yet.
inline constexpr Term kNoTerm = -1;

/// How many parts a type may have, written out in full.
inline constexpr int kMaxTypeSize = 200'000;

/// Throws an Error if the type is too large or too deep.
void check_size(const Type& type);

class Terms {
 public:
  enum class Kind : uint8_t { Hole, Tensor, Tuple, Function, Data, Ref };
  using Variables = std::function<Term(const std::string& name)>;

  /// `wake` is told of each reader that has seen a term which has now changed.
  Terms(const Module& module, std::function<void(int reader)> wake);

  /// On whose behalf terms are read.
  int reader = 0;

  Term hole();
  /// A function's parts are its parameters, then its result.
  Term compound(Kind kind, std::vector<Term> parts, std::string name = {});
  /// Rigid, and with `?` for each symbol.
  Term from_type(const Type& type, const Variables& variables = {});

  /// The reader is woken when a hole that it has seen here is filled.
  Kind kind_of(Term term);
  bool is_function(Term term) { return node(term).kind == Kind::Function; }
  const std::vector<Term>& parts_of(Term term) { return node(term).parts; }
  const std::string& name_of(Term term) { return node(term).name; }

  /// Records that a value of type `from` is used as a `to`. False if it cannot be.
  bool flow(Term from, Term to);
  /// Makes the two the same from now on. False if they cannot be.
  bool unify(Term a, Term b);
  /// Whether the two could differ in nothing but lengths.
  bool same_structure(Term a, Term b);

  /// None if it has holes.
  Type resolve(Term term);
  /// With `_` for each hole.
  std::string describe(Term term);

  /// Fills the holes that nothing constrains with `()`, or failing that, any one hole. False if there is
  /// none.
  bool fill_holes(const std::vector<Term>& terms);

 private:
  struct Node {
    Kind kind;
    Term parent = kNoTerm;
    bool rigid = false;
    /// Of a hole: a value that is still unknown flows into it.
    bool awaited = false;
    TensorType tensor{};
    std::string name;
    std::vector<Term> parts;
    std::vector<int> readers;
  };
  class Budget;

  Term add(Node made);
  Term find(Term term);
  Node& node(Term term) { return nodes_[find(term)]; }
  void watch(Node& watched) const;
  void notify(Node& changed);
  void merge(Term term, Term into);
  bool fill(Term hole, Term content, Budget budget);
  void collect_holes(Term term, std::vector<Term>& holes, Budget budget);
  Term loosened(Term term, Budget budget);
  bool relate(Term from, Term to, bool exactly, Budget budget);
  bool relate_tensors(Term from, Term to, bool exactly);
  bool alike(Term a, Term b, Budget budget);
  Type to_type(Term term, bool show_holes, Budget budget);
  bool is_covariant(const Node& compound);

  const Module& module_;
  std::function<void(int)> wake_;
  std::deque<Node> nodes_;
  std::map<std::string, bool> covariant_;
  /// Parts visited by the operation in progress.
  int steps_ = 0;
};

}  // namespace relay::compiler::types
