#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/text/lexer.h"

namespace relay::compiler::text {

/// Something at the top level of a text.
struct Declaration {
  enum class Kind : uint8_t { Function, Kernel, Constant, Import, ImportText, Type, ExternType, TypeAlias };

  bool is_type() const { return kind >= Kind::Type; }

  Kind kind;
  std::string name;
  /// Of the name.
  Location location;
  /// Where to go on reading: after the name, and after a type's parameters.
  uint32_t rest = 0;
  /// Of a constant or an alias, whose `rest` is after the `=`: where its definition ends.
  uint32_t end = 0;
  std::string import_path;
  /// Of an import, as --state has them.
  std::vector<std::string> state;
  std::vector<std::string> type_parameters;
  std::vector<std::string> constructors;
};

/// What a text declares, found without parsing the bodies, so that use may precede definition and so that
/// only the parts of the prelude that are used are ever parsed.
struct Outline {
  explicit Outline(std::shared_ptr<const Source> text);

  const Declaration* find_global(std::string_view name) const;
  const Declaration* find_type(std::string_view name) const;

  std::shared_ptr<const Source> source;
  std::vector<Declaration> declarations;
  /// Places in `declarations`.
  std::map<std::string, size_t, std::less<>> globals;
  std::map<std::string, size_t, std::less<>> types;
  /// The offset of the `}` that closes the `{` at an offset.
  std::unordered_map<uint32_t, uint32_t> closing_braces;
  /// Where the code ends.
  Location end;
};

/// Reads `[A, B]`, if it comes next.
std::vector<std::string> parse_type_parameters(Lexer& lexer);

}  // namespace relay::compiler::text
