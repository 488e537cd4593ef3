#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "compiler/ir/module.h"
#include "compiler/text/parse.h"
#include "compiler/text/texts.h"

namespace relay::compiler::text {

/// Builds a module from a text and those that it imports, and tells the parsers what its global names mean. A
/// name that the text does not define is looked for in the prelude, and joins the module then.
///
/// The prelude's functions call only each other, whatever the text defines, but they work on the text's own
/// `List`, `Option` or `Tree` if it has one. `user` below is the text in which a name stands.
class Linker {
 public:
  explicit Linker(std::shared_ptr<const Source> source);

  Module link(const ParseOptions& options) &&;

  const Module& module() const { return module_; }
  Metadata& metadata(const Location& user) { return texts_.holding(user)->metadata; }

  /// These two give null if the name means no such thing.
  const Declaration* find_constant(std::string_view name, const Location& user);
  const Declaration* find_alias(std::string_view name, const Location& user);
  /// Counts another reading of a constant or an alias. Nested ones could otherwise take exponential time.
  void note_reading(const Declaration& definition);
  /// For hints.
  std::vector<std::string> type_names();

  /// These two throw if there is none.
  FunctionId function(const std::string& name, const Location& user);
  std::shared_ptr<const Kernel> kernel(const std::string& name, const Location& user) const;

  /// The type's place in the module.
  std::optional<int> find_type(std::string_view name);
  /// `name` may be qualified, as in `List.Nil`.
  std::optional<ConstructorId> find_constructor(std::string_view name, const Location& user);
  bool declares_constructor(std::string_view name) const { return constructors_.contains(name); }

  /// Unknown operators are reported together, at the end.
  void note_unknown_operator(std::string_view name, const Location& location);

 private:
  struct PendingFunction {
    FunctionId id;
    const Outline* outline;
    const Declaration* declaration;
  };

  void import_models(const ParseOptions& options);
  void declare_texts();
  void check_unused_definitions();
  int declare_type(const Declaration& declaration);
  void define_type(int type, const Declaration& declaration);
  FunctionId declare_function(const Outline& outline, const Declaration& declaration, std::string name);
  std::optional<ConstructorId> find_in_type(std::string_view type, std::string_view constructor);
  /// The part of the prelude that would define `name`.
  const Outline& prelude_for(std::string_view name);
  void report_unknown_operators() const;

  template <typename T>
  using ByName = std::map<std::string, T, std::less<>>;

  Texts texts_;
  size_t characters_reread_ = 0;
  Module module_;
  std::map<std::optional<DType>, Outline> prelude_;
  ByName<FunctionId> functions_;
  ByName<FunctionId> prelude_functions_;
  ByName<std::shared_ptr<const Kernel>> kernels_;
  ByName<int> types_;
  ByName<std::vector<ConstructorId>> constructors_;
  ByName<Location> unknown_operators_;
  std::deque<PendingFunction> pending_;
};

}  // namespace relay::compiler::text
