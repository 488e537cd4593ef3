#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/types/instances.h"

namespace relay::compiler::types {

/// One attempt to build an instance of a global function; see instances.h. instance_builder.cpp has the
/// bookkeeping, instance_bindings.cpp data and control, instance_functions.cpp definitions and calls, and
/// instance_shorthands.cpp the rest.
class InstanceBuilder {
 public:
  InstanceBuilder(Instances& instances, Instance& root);

  /// Stores the function in the typed module, if it can be finished.
  Outcome run() &&;

 private:
  /// What is known of a parsed value. A tensor that is built needs no term.
  struct Known {
    Value value;
    Term term = kNoTerm;
    /// Set, alone, for a function that gets its instance where it is used.
    Template* generic = nullptr;
    const Literal* literal = nullptr;
    /// Of the result of a call.
    const std::vector<std::string>* output_names = nullptr;
  };
  /// Thrown where a size is needed whose tensor is not built yet.
  struct SizeIsPending {};
  class Scope;
  using Describe = std::function<std::string()>;

  // Bookkeeping.
  /// Runs `step`, and notes its error instead of throwing it. Returns whether there was none.
  bool attempt(const Location& location, const std::function<void()>& step);
  void note_error(const LocatedError& error);
  void note_skipped();
  /// If the value is not built but its type is known, a stand-in takes its place.
  Known known(Value value, Term term);
  Term term_of(const Known& known);
  Type resolve(Term term);
  const std::vector<Term>& holes(const Binding& binding, size_t count);
  /// The parts of a term that must be of the given form, which it takes if it is a hole.
  std::optional<std::vector<Term>> parts_as(Term term, Terms::Kind kind, size_t count,
                                            const std::string& name = {});
  void expect(const Known& known, Term expected, const Describe& what);
  std::string describe(const Known& known);

  // Annotations and sizes.
  Term term_for(const Type& annotation);
  /// The annotation in this instance's types and sizes; none if a type argument is not known yet.
  /// An axis becomes `?` if `sizes` lacks one of its symbols.
  Type lower(const Type& annotation, const SymbolMap& sizes);
  std::optional<Dim> find_size(const Dim& symbol) const;
  SymbolMap sizes_in_scope() const;
  void define_size(const Dim& symbol, const Dim& value);
  void define_sizes_from(const Type& annotation, Value value);

  // Blocks and bindings.
  Known block(const Block& body);
  Known build(const Binding& binding, const node::Constant& constant);
  Known build(const Binding& binding, const node::OpCall& call);
  Known build(const Binding& binding, const node::Tuple&);
  Known build(const Binding& binding, const node::Project& project);
  Known build(const Binding& binding, const node::Construct& construct);
  Known build(const Binding& binding, const node::Match& match);
  Known build(const Binding& binding, const node::If& branch);
  Known build(const Binding& binding, const node::RefNew&);
  Known build(const Binding& binding, const node::RefRead&);
  Known build(const Binding& binding, const node::RefWrite&);
  Known build(const Binding& binding, const node::Stream&);
  Known build(const Binding& binding, const node::StreamControls&);
  Known build(const Binding& binding, const node::CallTir& call);
  Known build(const Binding& binding, const node::AxisLength& length);
  Known build(const Binding& binding, const node::ScalarValue& scalar);
  Known build(const Binding& binding, const node::Check& check);
  Known build(const Binding& binding, const node::Fail& failure);
  Known build(const Binding& binding, const node::RandomKey&);
  Known build(const Binding& binding, const node::Alias&);
  Known build(const Binding& binding, const node::Print& print);
  /// The arguments, if all are built.
  std::optional<Values> built_arguments(const Binding& binding);
  /// Builds a branch or a clause, whose results all flow into `joined`. Clears `built` if it cannot.
  Value arm(const Binding& owner, const Block& body, Term joined, bool& built);
  std::vector<Term> field_terms(ConstructorId constructor, const std::vector<Term>& arguments);
  void type_pattern(const Pattern& pattern, Term subject, std::vector<std::pair<Value, Term>>& variables);
  Term content_of(const Known& reference);

  // Shorthands.
  Known build(const Binding& binding, const node::Shorthand& shorthand);
  Known unpack(const Binding& binding, size_t count, bool has_rest);
  Known named_output(const Binding& binding, const std::string& name);
  Known map_tuple(const Binding& binding);
  Known logic(const Binding& binding, const Block& right_side, bool is_and);
  /// The binding with the fields in place of each spread. Null if their number is not known yet.
  const Binding* without_spreads(const Binding& binding);
  /// None if their number is not known yet.
  std::optional<std::vector<Known>> fields_of(const Known& tuple);
  Known tuple_of(const Binding& owner, std::span<const Known> fields);
  /// A value that the parsed function lacks, for this attempt.
  Value stand_in(const Known& known);
  /// One of the bindings that stand for `owner`. It has the same address in every attempt.
  const Binding& spelled_out(const Binding& owner, size_t number, Node node, const Values& args);

  // Functions.
  Known build(const Binding& binding, const node::Call& call);
  Known build(const Binding& binding, const node::Apply&);
  Known build(const Binding& binding, const node::FunctionRef& reference);
  Known build(const Binding& binding, const node::Lambda& lambda);
  /// `place` is an argument or a block's result in the parsed module; its address tells one use from another.
  Known use(const Value& place);
  Use& use_of(Template& source, const Value& place);
  Value closure_for(Use& use, Template& source);
  /// Makes the callee's signature ready for a call. False if it is not known yet.
  bool prepare_global(Use& use, Template& source);
  std::optional<Values> pass_arguments(std::span<const Value> args, const std::vector<Term>& parameters,
                                       const std::string& callee, std::string_view noun = "argument",
                                       const Function* declared = nullptr);
  /// The parameters' types, then the result's unless it is to be inferred. None where not known yet.
  std::vector<Type> declared_types(Instance& instance, bool with_result);
  Value closure(Instance& instance);
  Value function_body(const Block& body, const Values& parameters);
  void finish(Value result);

  Instances& instances_;
  Terms& terms_;
  Instance& root_;
  const Function& function_;
  /// The root, or the instance of the local function being built.
  Instance* instance_;
  const int number_;
  Builder builder_;
  /// By parsed value.
  std::deque<Known> values_;
  std::vector<bool> is_spread_;
  std::deque<Literal> combined_literals_;
  /// What the parsed symbols in scope stand for: `?` while that is not known.
  SizeMap sizes_;
  std::vector<std::pair<Dim, std::optional<Dim>>> replaced_sizes_;
  Outcome outcome_;
};

/// Restores, when it ends, the sizes in scope and the instance being built.
class InstanceBuilder::Scope {
 public:
  explicit Scope(InstanceBuilder& attempt);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  InstanceBuilder& attempt_;
  Instance* instance_;
  size_t sizes_;
  Location location_;
};

/// Where a block's result is computed, or `fallback` if that is outside it.
const Location& result_location(const Block& block, const Location& fallback);

}  // namespace relay::compiler::types
