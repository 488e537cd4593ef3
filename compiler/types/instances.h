#pragma once

// How inference works. An operator's result type is known only by building it, so a function is simply built,
// in *attempts*. What an attempt must guess (a type argument, an omitted annotation, a recursive result) is a
// term that outlives it. An attempt skips what it cannot type yet, and is repeated when a term that it read
// changes. Errors count only once nothing changes any more, since a length that widens later may cure them. A
// function without such guesses, as a whole network is, takes one attempt.

#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/types/terms.h"

namespace relay::compiler::types {

struct Instance;

using SizeMap = std::unordered_map<Dim, Dim, Dim::Hash>;

/// A function of the parsed module, global or local, from which instances are made.
struct Template {
  /// For errors: "@map" or "%f".
  std::string name;
  std::vector<Parameter> parameters;
  Type result_type;
  std::vector<std::string> type_parameters;
  /// A global's definition, or the global that holds a local.
  const Function* function = nullptr;
  /// A local's definition, and the instance in which it stands.
  const Binding* lambda = nullptr;
  Instance* owner = nullptr;

  std::vector<Instance*> instances;
  /// By the types that they were first used at.
  std::map<std::string, Instance*> shared;

  bool annotates_parameters() const;
  bool is_generic() const { return !type_parameters.empty() || !annotates_parameters(); }
};

struct Signature {
  std::vector<Term> type_arguments;
  std::vector<Term> parameters;
  Term result = kNoTerm;
  /// The function type of the above.
  Term whole = kNoTerm;
};

/// A place that calls or names a template. Once it has an instance, it keeps it.
struct Use {
  Signature signature;
  Instance* instance = nullptr;
  /// Whether to stop waiting for its arguments' types, and let the body tell them.
  bool is_overdue = false;
};

/// A template at one set of types. Its tables are keyed by places in the parsed module.
struct Instance {
  Template* source;
  Signature signature;
  /// The instance that first used it, and where.
  Instance* creator = nullptr;
  Location first_use;

  std::unordered_map<const void*, std::vector<Term>> holes;
  std::unordered_map<const void*, Use> uses;
  std::unordered_map<const void*, Template> locals;
  /// The bindings that stand for a shorthand, or for a call with a spread.
  std::unordered_map<const void*, std::deque<Binding>> spelled_out;

  // Of a global.
  FunctionId id = -1;
  /// What the sizes named in its parameters stand for.
  SizeMap sizes;
  bool stale = false;
  bool running = false;
  /// Whether it was typed from the start.
  bool is_imported = false;
  /// Whether a caller needed its result type before an attempt could give it.
  bool result_guessed = false;
  /// Whether its result type is the one that an attempt found, which may use its named sizes.
  bool result_exact = false;
  std::set<FunctionId> callers;

  // Of a local: its closure, in the attempt that built it where it is defined.
  int attempt = -1;
  Value closure;

  Term type_variable(const std::string& name) const;
};

/// What the last attempt at a global left open.
struct Outcome {
  std::exception_ptr error;
  /// Terms that it needed whole.
  std::vector<Term> unresolved;
  /// The first value that it could not build, if it did not finish.
  std::optional<Location> skipped;
};

/// The instances of a module's functions, and the typed module that they become.
class Instances {
 public:
  explicit Instances(const Module& parsed);

  Template& global(FunctionId function) { return globals_[function]; }
  /// Makes the one instance of an exported function.
  Instance& add_root(FunctionId function);
  /// Runs attempts until all is typed.
  Module solve() &&;

  // For attempts.

  Signature fresh_signature(Template& source);
  Instance& add_instance(Template& source, const Signature& signature, Instance* creator,
                         const Location& place);
  /// Gives the use an instance, if enough is known of its types by now.
  void attach(Use& use, Template& source, Instance& user, const Location& place);
  /// Runs attempts at a global now, so that its caller need not wait for another attempt of its own.
  void settle(Instance& instance);
  void mark_stale(FunctionId id);
  /// Attempts recurse on blocks and on calls together. This tells whether there is room to start on a callee.
  bool may_go_deeper() const;

  const Module& parsed;
  Module typed;
  Terms terms;
  int depth = 0;
  int attempts = 0;

 private:
  Instance* recursive_instance(const Template& source, const Signature& signature, Instance& user);
  std::string unique_name(const Template& source);
  void add_typed(FunctionId function);
  bool stop_waiting();
  bool finish_or_fill_holes();

  std::vector<Template> globals_;
  std::deque<Instance> instances_;
  /// By id.
  std::vector<Instance*> functions_;
  std::vector<Outcome> outcomes_;
  std::deque<FunctionId> queue_;
  /// Uses that wait for an argument's type, and the globals that hold them.
  std::vector<std::pair<Use*, FunctionId>> waiting_;
  std::set<std::string> names_;
  int copies_ = 0;
};

}  // namespace relay::compiler::types
