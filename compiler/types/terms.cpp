#include "compiler/types/terms.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/support/limits.h"

namespace relay::compiler::types {
namespace {

void check_limits(int steps, int max_steps, int depth) {
  if (depth > kMaxNesting) fail("this value's type is nested more than {} deep", kMaxNesting);
  if (steps > max_steps) fail("this value's type has more than {} parts", kMaxTypeSize);
}

void count_parts(const Type& type, int& parts, int depth) {
  check_limits(++parts, kMaxTypeSize, depth);
  if (const auto* tuple = type.as<TupleType>()) {
    for (const Type& field : tuple->fields) count_parts(field, parts, depth + 1);
  } else if (type.as<TensorType>() == nullptr) {
    map_children(type, [&](const Type& child) {
      count_parts(child, parts, depth + 1);
      return child;
    });
  }
}

bool could_match(const Dim& a, const Dim& b) { return a == b || a.is_any() || b.is_any(); }

/// Returns whether `shape` changed.
bool widen(Shape& shape, const Shape& other) {
  bool changed = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == other[i] || shape[i].is_any()) continue;
    shape[i] = Dim::any();
    changed = true;
  }
  return changed;
}

}  // namespace

void check_size(const Type& type) {
  int parts = 0;
  count_parts(type, parts, 0);
}

/// Terms share their parts, so a few of them can stand for a vast type. Every walk counts its steps.
class Terms::Budget {
 public:
  explicit Budget(int& steps) : steps_(&steps) { steps = 0; }

  Budget deeper() const {
    constexpr int kWalksPerOperation = 4;
    Budget inner = *this;
    check_limits(++*steps_, kWalksPerOperation * kMaxTypeSize, ++inner.depth_);
    return inner;
  }

 private:
  int* steps_;
  int depth_ = 0;
};

Terms::Terms(const Module& module, std::function<void(int)> wake) : module_(module), wake_(std::move(wake)) {}

Term Terms::add(Node made) {
  nodes_.push_back(std::move(made));
  return static_cast<Term>(nodes_.size()) - 1;
}

Term Terms::hole() { return add({.kind = Kind::Hole}); }

Term Terms::compound(Kind kind, std::vector<Term> parts, std::string name) {
  return add({.kind = kind, .name = std::move(name), .parts = std::move(parts)});
}

Term Terms::from_type(const Type& type, const Variables& variables) {
  if (const auto* variable = type.as<TypeVariable>()) return variables(variable->name);
  if (const auto* tensor = type.as<TensorType>()) {
    Node made{.kind = Kind::Tensor, .rigid = true, .tensor = *tensor};
    for (Dim& length : made.tensor.shape) length = length.is_constant() ? length : Dim::any();
    return add(std::move(made));
  }
  const auto all = [&](const std::vector<Type>& types) {
    std::vector<Term> parts;
    for (const Type& part : types) parts.push_back(from_type(part, variables));
    return parts;
  };
  if (const auto* tuple = type.as<TupleType>()) return compound(Kind::Tuple, all(tuple->fields));
  if (const auto* data = type.as<DataType>()) return compound(Kind::Data, all(data->arguments), data->name);
  if (const auto* ref = type.as<RefType>()) return compound(Kind::Ref, all({ref->content}));
  const FunctionType& function = *type.as<FunctionType>();
  if (!function.type_parameters.empty()) {
    fail("only a let can have a generic function type, such as {}", to_string(type));
  }
  std::vector<Term> parts = all(function.parameters);
  parts.push_back(from_type(function.result, variables));
  return compound(Kind::Function, std::move(parts));
}

Term Terms::find(Term term) {
  Term root = term;
  while (nodes_[root].parent != kNoTerm) root = nodes_[root].parent;
  while (term != root) term = std::exchange(nodes_[term].parent, root);
  return root;
}

void Terms::watch(Node& watched) const {
  if (watched.rigid) return;
  if (watched.readers.empty() || watched.readers.back() != reader) watched.readers.push_back(reader);
}

void Terms::notify(Node& changed) {
  for (const int waiting : std::exchange(changed.readers, {})) wake_(waiting);
}

void Terms::merge(Term term, Term into) {
  Node& absorbed = nodes_[term];
  Node& kept = nodes_[into];
  absorbed.parent = into;
  kept.awaited |= absorbed.awaited;
  if (absorbed.readers.size() > kept.readers.size()) absorbed.readers.swap(kept.readers);
  kept.readers.insert(kept.readers.end(), absorbed.readers.begin(), absorbed.readers.end());
}

Terms::Kind Terms::kind_of(Term term) {
  Node& seen = node(term);
  if (seen.kind == Kind::Hole) watch(seen);
  return seen.kind;
}

void Terms::collect_holes(Term term, std::vector<Term>& holes, Budget budget) {
  if (node(term).kind == Kind::Hole) holes.push_back(find(term));
  for (const Term part : node(term).parts) collect_holes(part, holes, budget.deeper());
}

bool Terms::fill(Term hole, Term content, Budget budget) {
  std::vector<Term> holes;
  collect_holes(content, holes, budget);
  if (std::ranges::count(holes, hole) > 0) return false;
  nodes_[hole].parent = content;
  notify(nodes_[hole]);
  return true;
}

/// A value may pass as one of a wider type, unless that would let something be written into it, or be passed
/// to a function inside it.
bool Terms::is_covariant(const Node& compound) {
  if (compound.kind != Kind::Data || compound.parts.empty()) return compound.kind != Kind::Ref;
  const auto [entry, is_new] = covariant_.emplace(compound.name, true);
  if (!is_new) return entry->second;
  std::set<std::string> seen;
  for (std::vector<Type> open = {DataType{compound.name}}; !open.empty();) {
    const Type type = std::move(open.back());
    open.pop_back();
    if (type.as<FunctionType>() || type.as<RefType>()) return entry->second = false;
    map_children(type, [&](const Type& child) { return open.emplace_back(child); });
    const auto* data = type.as<DataType>();
    if (!data || !seen.insert(data->name).second) continue;
    for (const auto& constructor : module_.types[*module_.find_type(data->name)].constructors) {
      open.insert(open.end(), constructor.fields.begin(), constructor.fields.end());
    }
  }
  return true;
}

/// A copy that can widen without changing the original.
Term Terms::loosened(Term term, Budget budget) {
  const Node& original = node(term);
  if (original.kind == Kind::Tensor) return add({.kind = Kind::Tensor, .tensor = original.tensor});
  if (original.kind == Kind::Hole || original.parts.empty() || !is_covariant(original)) return find(term);
  std::vector<Term> parts = original.parts;
  for (size_t i = original.kind == Kind::Function ? parts.size() - 1 : 0; i < parts.size(); ++i) {
    parts[i] = loosened(parts[i], budget.deeper());
  }
  return compound(original.kind, std::move(parts), original.name);
}

bool Terms::flow(Term from, Term to) {
  if (to == kNoTerm) return true;
  if (from != kNoTerm) return relate(from, to, false, Budget(steps_));
  std::vector<Term> holes;
  collect_holes(to, holes, Budget(steps_));
  for (const Term hole : holes) nodes_[hole].awaited = true;
  return true;
}

bool Terms::unify(Term a, Term b) { return relate(a, b, true, Budget(steps_)); }

bool Terms::relate(Term from, Term to, bool exactly, Budget budget) {
  from = find(from);
  to = find(to);
  if (from == to) return true;
  const Node& source = nodes_[from];
  const Node& target = nodes_[to];
  if (source.kind == Kind::Hole && target.kind == Kind::Hole) {
    merge(from, to);
    return true;
  }
  if (source.kind == Kind::Hole || target.kind == Kind::Hole) {
    const auto [hole, other] = source.kind == Kind::Hole ? std::pair(from, to) : std::pair(to, from);
    return fill(hole, exactly ? other : loosened(other, budget), budget) && relate(from, to, exactly, budget);
  }
  if (source.kind != target.kind || source.name != target.name ||
      source.parts.size() != target.parts.size()) {
    return false;
  }
  if (source.kind == Kind::Tensor) return relate_tensors(from, to, exactly);
  exactly = exactly || !is_covariant(source);
  for (size_t i = 0; i < source.parts.size(); ++i) {
    const bool is_parameter = source.kind == Kind::Function && i + 1 < source.parts.size();
    const Term inner_from = (is_parameter ? target : source).parts[i];
    const Term inner_to = (is_parameter ? source : target).parts[i];
    if (!relate(inner_from, inner_to, exactly, budget.deeper())) return false;
  }
  return true;
}

bool Terms::relate_tensors(Term from, Term to, bool exactly) {
  if (exactly && nodes_[from].rigid) std::swap(from, to);
  Node& source = nodes_[from];
  Node& target = nodes_[to];
  Shape& shape = target.tensor.shape;
  if (!exactly) watch(source);
  if (source.tensor.dtype != target.tensor.dtype || source.tensor.rank() != target.tensor.rank())
    return false;
  if (target.rigid && !std::ranges::equal(source.tensor.shape, shape, could_match)) return false;
  if (!target.rigid && widen(shape, source.tensor.shape)) notify(target);
  if (!exactly) return true;
  if (source.rigid) return source.tensor.shape == shape;
  if (source.tensor.shape != shape) notify(source);
  merge(from, to);
  return true;
}

bool Terms::same_structure(Term a, Term b) { return alike(a, b, Budget(steps_)); }

bool Terms::alike(Term a, Term b, Budget budget) {
  const Node& left = node(a);
  const Node& right = node(b);
  if (left.kind == Kind::Hole || right.kind == Kind::Hole) return true;
  return left.kind == right.kind && left.name == right.name && left.tensor.dtype == right.tensor.dtype &&
         left.tensor.rank() == right.tensor.rank() &&
         std::ranges::equal(left.parts, right.parts,
                            [&](Term x, Term y) { return alike(x, y, budget.deeper()); });
}

Type Terms::resolve(Term term) { return term == kNoTerm ? Type() : to_type(term, false, Budget(steps_)); }

std::string Terms::describe(Term term) { return to_string(to_type(term, true, Budget(steps_))); }

Type Terms::to_type(Term term, bool show_holes, Budget budget) {
  Node& seen = node(term);
  if (seen.kind == Kind::Hole || seen.kind == Kind::Tensor) watch(seen);
  if (seen.kind == Kind::Hole) return show_holes ? Type(TypeVariable{"_"}) : Type();
  if (seen.kind == Kind::Tensor) return seen.tensor;
  std::vector<Type> parts;
  for (const Term part : seen.parts) {
    if (!parts.emplace_back(to_type(part, show_holes, budget.deeper()))) return {};
  }
  if (seen.kind == Kind::Tuple) return TupleType{std::move(parts)};
  if (seen.kind == Kind::Data) return DataType{seen.name, std::move(parts)};
  if (seen.kind == Kind::Ref) return RefType{parts[0]};
  return FunctionType{{parts.begin(), parts.end() - 1}, parts.back()};
}

bool Terms::fill_holes(const std::vector<Term>& terms) {
  std::vector<Term> holes;
  for (const Term term : terms) collect_holes(term, holes, Budget(steps_));
  if (holes.empty()) return false;
  const Term first = holes[0];
  std::erase_if(holes, [&](Term hole) { return nodes_[hole].awaited; });
  if (holes.empty()) holes.push_back(first);
  const Term unit = compound(Kind::Tuple, {});
  for (const Term hole : holes) unify(hole, unit);
  return true;
}

}  // namespace relay::compiler::types
