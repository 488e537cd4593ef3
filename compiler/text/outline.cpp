#include "compiler/text/outline.h"

#include <algorithm>

#include "runtime/file.h"

namespace relay::compiler::text {
namespace {

using Declared = Declaration::Kind;

void skip_version(Lexer& lexer) {
  if (!lexer.accept("#[")) return;
  lexer.expect("version");
  lexer.expect("=");
  lexer.expect(Token::Kind::String, "a version in quotes");
  lexer.expect("]");
}

/// Skips a signature and the braces after it.
void skip_definition(Lexer& lexer, Outline& outline) {
  std::vector<Token> open;
  while (true) {
    if (lexer.at(Token::Kind::End)) {
      if (open.empty()) lexer.fail_expecting("'{'");
      fail_at(lexer.location_of(open.back()), "this '{}' is never closed", open.back().text);
    }
    if (!lexer.at(Token::Kind::Symbol)) {
      lexer.next();
      continue;
    }
    const char symbol = lexer.peek().text[0];
    if (symbol == '(' || symbol == '[' || symbol == '{') open.push_back(lexer.peek());
    if (symbol == ')' || symbol == ']' || symbol == '}') {
      if (open.empty()) lexer.fail_expecting("'{'");
      const Token opening = open.back();
      open.pop_back();
      const char expected = opening.text == "(" ? ')' : opening.text == "[" ? ']' : '}';
      if (symbol != expected) {
        const Location place = lexer.location_of(opening);
        lexer.fail_expecting(fmt::format("'{}' to close the '{}' at line {}, column {}", expected,
                                         opening.text, place.line(), place.column()));
      }
      if (symbol == '}') outline.closing_braces.emplace(opening.offset, lexer.peek().offset);
    }
    lexer.next();
    if (symbol == '}' && open.empty()) return;
  }
}

Declaration named(Declared kind, Lexer& lexer) {
  const bool is_type = Declaration{kind}.is_type();
  const Token name = is_type ? lexer.expect(Token::Kind::Identifier, "the type's name")
                             : lexer.expect(Token::Kind::Global, "a name such as @main");
  Declaration declaration{kind, is_type ? std::string(name.text) : name_of(name), lexer.location_of(name)};
  if (is_type) declaration.type_parameters = parse_type_parameters(lexer);
  declaration.rest = lexer.peek().offset;
  return declaration;
}

/// Skips from `=` to a `;`, or to the next declaration.
void skip_right_side(Lexer& lexer, Declaration& declaration) {
  lexer.expect("=");
  declaration.rest = lexer.peek().offset;
  constexpr std::string_view kEnds[] = {";", "def", "kernel", "const", "import", "extern", "type"};
  while (!lexer.at(Token::Kind::End) && std::ranges::count(kEnds, lexer.peek().text) == 0) lexer.next();
  declaration.end = lexer.peek().offset;
  lexer.accept(";");
}

Declaration next_declaration(Lexer& lexer, Outline& outline) {
  if (lexer.at("def") || lexer.at("kernel")) {
    Declaration declaration =
        named(lexer.next().text == "def" ? Declared::Function : Declared::Kernel, lexer);
    skip_definition(lexer, outline);
    return declaration;
  }
  if (lexer.at("fn")) {
    // What TVM prints for a function outside any module.
    const Location location = lexer.location_of(lexer.next());
    Declaration declaration{Declared::Function, "main", location, lexer.peek().offset};
    skip_definition(lexer, outline);
    return declaration;
  }
  if (lexer.accept("const")) {
    Declaration declaration = named(Declared::Constant, lexer);
    skip_right_side(lexer, declaration);
    return declaration;
  }
  if (lexer.accept("import")) {
    const Token path = lexer.expect(Token::Kind::String, "the path of an ONNX or Relay file, in quotes");
    // An error quotes the text at fault, so a program must not be able to have any file read as text.
    if (has_extension(unquote(path.text), ".relay")) {
      if (lexer.at("as"))
        fail_at(lexer.location(), "a Relay file is imported without `as`, and its names stay as they are");
      lexer.accept(";");
      return {.kind = Declared::ImportText,
              .location = lexer.location_of(path),
              .import_path = unquote(path.text)};
    }
    if (!lexer.accept("as"))
      fail_at(lexer.location_of(path),
              "an ONNX model needs `as @name` after it, and a Relay file's name must end in .relay");
    Declaration declaration = named(Declared::Import, lexer);
    declaration.import_path = unquote(path.text);
    if (lexer.accept("with")) {
      lexer.expect("state");
      do {
        declaration.state.push_back(
            unquote(lexer.expect(Token::Kind::String, "INPUT=OUTPUT, in quotes").text));
      } while (lexer.accept(","));
    }
    lexer.accept(";");
    return declaration;
  }
  if (lexer.accept("extern")) {
    lexer.expect("type");
    return named(Declared::ExternType, lexer);
  }
  if (!lexer.accept("type")) lexer.fail_expecting("def, type, const, kernel or import");
  Declaration declaration = named(Declared::Type, lexer);
  if (lexer.at("=")) {
    declaration.kind = Declared::TypeAlias;
    skip_right_side(lexer, declaration);
    return declaration;
  }
  lexer.expect("{");
  lexer.list_until("}", [&] {
    declaration.constructors.emplace_back(lexer.expect(Token::Kind::Identifier, "a constructor's name").text);
    lexer.skip_item();
  });
  return declaration;
}

}  // namespace

Outline::Outline(std::shared_ptr<const Source> text) : source(std::move(text)) {
  Lexer lexer(source);
  skip_version(lexer);
  while (!lexer.at(Token::Kind::End)) {
    Declaration declaration = next_declaration(lexer, *this);
    const bool is_type = declaration.is_type();
    const auto [entry, is_new] = (is_type ? types : globals).emplace(declaration.name, declarations.size());
    if (!is_new && declaration.kind != Declared::ImportText) {
      fail_at(declaration.location, "{}{} is already defined, at line {}", is_type ? "the type " : "@",
              declaration.name, declarations[entry->second].location.line());
    }
    declarations.push_back(std::move(declaration));
  }
  end = lexer.location();
}

const Declaration* Outline::find_global(std::string_view name) const {
  const auto entry = globals.find(name);
  return entry == globals.end() ? nullptr : &declarations[entry->second];
}

const Declaration* Outline::find_type(std::string_view name) const {
  const auto entry = types.find(name);
  return entry == types.end() ? nullptr : &declarations[entry->second];
}

std::vector<std::string> parse_type_parameters(Lexer& lexer) {
  std::vector<std::string> names;
  if (!lexer.accept("[")) return names;
  lexer.list_until("]", [&] {
    const Token name = lexer.expect(Token::Kind::Identifier, "the name of a type parameter");
    if (std::ranges::count(names, name.text) > 0) {
      fail_at(lexer.location_of(name), "the type parameter {} is listed twice", name.text);
    }
    names.emplace_back(name.text);
  });
  return names;
}

}  // namespace relay::compiler::text
