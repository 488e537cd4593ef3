#include "compiler/bytecode/patterns.h"

#include <algorithm>

namespace relay::compiler::bytecode {
namespace {

constexpr int kNoClause = -1;

Arg clause_number(int64_t number) { return Arg::scalar(DType::Int64, number); }

class MatchWriter {
 public:
  MatchWriter(Writer& out, const Module& module, const node::Match& match, const PlaceRef& subject,
              const Type& type, bool gives_object, const MatchHooks& hooks)
      : out_(out),
        module_(module),
        clauses_(match.clauses),
        subject_(subject),
        type_(type),
        gives_object_(gives_object),
        hooks_(hooks) {}

  Arg write() {
    // Nothing after a pattern that always matches can run.
    const auto total = std::find_if(clauses_.begin(), clauses_.end(),
                                    [&](const Clause& one) { return always_matches(one.pattern); });
    const bool can_fail = total == clauses_.end();
    if (!can_fail) clauses_ = clauses_.first(total - clauses_.begin() + 1);
    const int count = static_cast<int>(clauses_.size());
    if (count == 0 || total == clauses_.begin()) return write_clause(count - 1);
    if (std::all_of(clauses_.begin(), clauses_.end(),
                    [&](const Clause& one) { return is_flat(one.pattern); })) {
      return write_switch();
    }
    return write_chosen(first_match(0, count), can_fail ? kNoClause : 0, count);
  }

 private:
  int constructor_count(const Pattern& pattern) const {
    return static_cast<int>(module_.types[pattern.constructor.type].constructors.size());
  }

  bool fields_always_match(const Pattern& pattern) const {
    return std::all_of(pattern.fields.begin(), pattern.fields.end(),
                       [this](const Pattern& field) { return always_matches(field); });
  }

  bool always_matches(const Pattern& pattern) const {
    return (pattern.kind != Pattern::Kind::Constructor || constructor_count(pattern) == 1) &&
           fields_always_match(pattern);
  }

  bool is_flat(const Pattern& pattern) const {
    return pattern.kind != Pattern::Kind::Tuple && fields_always_match(pattern);
  }

  std::vector<Type> field_types(const Pattern& pattern, const Type& type) const {
    if (const auto* tuple = type.as<TupleType>()) return tuple->fields;
    return module_.field_types(pattern.constructor, *type.as<DataType>());
  }

  int tag_of(const Pattern& pattern) const {
    return pattern.kind == Pattern::Kind::Tuple ? 0 : module_.tag_of(pattern.constructor);
  }

  int first_tag(const Pattern& pattern) const { return module_.tag_of({pattern.constructor.type, 0}); }

  void bind(const Pattern& pattern, const PlaceRef& place, const Type& type, bool was_wrapped) {
    if (pattern.kind == Pattern::Kind::Variable) hooks_.bind(pattern.variable, place, was_wrapped);
    if (pattern.fields.empty()) return;
    const std::vector<Type> types = field_types(pattern, type);
    const std::vector<PlaceRef> fields = out_.unpack(place, types, tag_of(pattern));
    was_wrapped |= pattern.kind == Pattern::Kind::Constructor;
    for (size_t i = 0; i < fields.size(); ++i) bind(pattern.fields[i], fields[i], types[i], was_wrapped);
  }

  Arg write_clause(int index) {
    if (index == kNoClause) return out_.fail(Message("no clause of the match fits the value"), gives_object_);
    bind(clauses_[index].pattern, subject_, type_, false);
    return hooks_.write_body(clauses_[index].body);
  }

  Arg write_switch() {
    const Pattern& first = clauses_[0].pattern;
    std::vector<int> targets(constructor_count(first), -1);
    std::vector<int> arm_clauses;
    const auto claim = [&](int clause, std::span<int> tags) {
      if (std::find(tags.begin(), tags.end(), -1) == tags.end()) return;
      std::replace(tags.begin(), tags.end(), -1, static_cast<int>(arm_clauses.size()));
      arm_clauses.push_back(clause);
    };
    for (int index = 0; index < std::ssize(clauses_); ++index) {
      const Pattern& pattern = clauses_[index].pattern;
      const bool names_one = pattern.kind == Pattern::Kind::Constructor;
      claim(index, names_one ? std::span(targets).subspan(pattern.constructor.index, 1) : std::span(targets));
    }
    claim(kNoClause, targets);
    return out_.switch_on(subject_->arg, first_tag(first), targets, gives_object_,
                          [&](int arm) { return write_clause(arm_clauses[arm]); });
  }

  // Nested patterns first find the number of the clause, and then go to it. Both steps halve their range, so
  // the code stays linear and shallow however many clauses or fields there are.

  Arg first_match(int begin, int end) {
    if (end - begin == 1) {
      if (always_matches(clauses_[begin].pattern)) return clause_number(begin);
      const Arg fits = test(clauses_[begin].pattern, subject_, type_);
      return out_.compute(Opcode::Select, {{fits}, {clause_number(begin)}, {clause_number(kNoClause)}});
    }
    const int middle = (begin + end) / 2;
    const Arg found = first_match(begin, middle);
    return out_.branch(
        out_.compare(BinaryOp::Equal, found, clause_number(kNoClause)), false,
        [&] { return first_match(middle, end); }, [&] { return found; });
  }

  Arg write_chosen(const Arg& choice, int begin, int end) {
    if (end - begin == 1) return write_clause(begin);
    const int middle = begin + ((end - begin) / 2);
    return out_.branch(
        out_.compare(BinaryOp::Less, choice, clause_number(middle)), gives_object_,
        [&] { return write_chosen(choice, begin, middle); },
        [&] { return write_chosen(choice, middle, end); });
  }

  Arg test(const Pattern& pattern, const PlaceRef& place, const Type& type) {
    if (pattern.kind == Pattern::Kind::Tuple || constructor_count(pattern) == 1)
      return test_fields(pattern, place, type);
    std::vector<int> targets(constructor_count(pattern), 1);
    targets[pattern.constructor.index] = 0;
    return out_.switch_on(place->arg, first_tag(pattern), targets, false, [&](int arm) {
      return arm == 0 ? test_fields(pattern, place, type) : Arg::scalar(DType::Bool, 0);
    });
  }

  Arg test_fields(const Pattern& pattern, const PlaceRef& place, const Type& type) {
    std::vector<size_t> tested;
    for (size_t i = 0; i < pattern.fields.size(); ++i) {
      if (!always_matches(pattern.fields[i])) tested.push_back(i);
    }
    if (tested.empty()) return Arg::scalar(DType::Bool, 1);
    const std::vector<Type> types = field_types(pattern, type);
    const std::vector<PlaceRef> fields = out_.unpack(place, types, tag_of(pattern));
    const std::function<Arg(std::span<const size_t>)> test_all = [&](std::span<const size_t> some) {
      if (some.size() == 1) return test(pattern.fields[some[0]], fields[some[0]], types[some[0]]);
      const size_t half = some.size() / 2;
      return out_.branch(
          test_all(some.first(half)), false, [&] { return test_all(some.subspan(half)); },
          [] { return Arg::scalar(DType::Bool, 0); });
    };
    return test_all(tested);
  }

  Writer& out_;
  const Module& module_;
  std::span<const Clause> clauses_;
  const PlaceRef& subject_;
  const Type& type_;
  bool gives_object_;
  const MatchHooks& hooks_;
};

}  // namespace

Arg write_match(Writer& out, const Module& module, const node::Match& match, const PlaceRef& subject,
                const Type& subject_type, bool gives_object, const MatchHooks& hooks) {
  return MatchWriter(out, module, match, subject, subject_type, gives_object, hooks).write();
}

}  // namespace relay::compiler::bytecode
