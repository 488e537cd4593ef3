#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/attrs.h"
#include "compiler/ir/type.h"
#include "compiler/text/lexer.h"

namespace relay::compiler::text {

class Linker;
struct Declaration;

/// Reads the types, sizes and attribute values of one declaration. A size's name stands for one symbol
/// throughout the declaration; type inference works out where it is defined.
class TypeParser {
 public:
  TypeParser(Lexer& lexer, Linker& linker) : lexer_(lexer), linker_(linker) {}

  Type type();
  /// `[(2, n), float32]`
  TensorType tensor_arguments();
  DType dtype();
  /// An expression over sizes that have been named already.
  Dim dim();
  Attr attribute();
  /// What an alias stands for, in terms of its type parameters.
  Type aliased_type(const Declaration& alias);
  /// Has `read` take the whole definition of a constant or an alias, and then goes on from where it was.
  void read_definition(const Declaration& definition, const std::function<void()>& read);

  /// From here on, the name stands for `symbol`.
  void rename_size(std::string_view name, const Dim& symbol);
  const std::map<std::string, Dim, std::less<>>& sizes() const { return sizes_; }

  /// The type parameters in scope.
  std::vector<std::string> variables;

 private:
  Type function_type();
  Type named_type();
  std::vector<Type> types_until(std::string_view close);
  /// The symbol of that name, made if it is new.
  const Dim& size_named(std::string_view name);
  /// Takes the name that comes next.
  const Declaration& constant();
  Dim axis();
  Dim sum(bool may_name);
  Dim term(bool may_name);
  Dim factor(bool may_name);

  Lexer& lexer_;
  Linker& linker_;
  std::map<std::string, Dim, std::less<>> sizes_;
  std::vector<const Declaration*> being_read_;
};

}  // namespace relay::compiler::text
