#include "compiler/text/type_parser.h"

#include <algorithm>

#include "compiler/support/limits.h"
#include "compiler/text/linker.h"
#include "compiler/text/literal.h"
#include "compiler/types/terms.h"
#include "runtime/wording.h"

namespace relay::compiler::text {
namespace {

struct SizeFunction {
  std::string_view name;
  AtomKind kind;
  size_t operands;
};

constexpr SizeFunction kSizeFunctions[] = {
    {"floor_div", AtomKind::FloorDiv, 2},
    {"floor_mod", AtomKind::FloorMod, 2},
    {"min", AtomKind::Min, 2},
    {"max", AtomKind::Max, 2},
    {"less", AtomKind::Less, 2},
    {"equal", AtomKind::Equal, 2},
    {"select", AtomKind::Select, 3},
    {"broadcast", AtomKind::Broadcast, 2},
};

const SizeFunction* find_size_function(std::string_view name) {
  const auto* found = std::ranges::find(kSizeFunctions, name, &SizeFunction::name);
  return found == std::end(kSizeFunctions) ? nullptr : found;
}

}  // namespace

Type TypeParser::type() {
  const Lexer::Nesting nesting(lexer_);
  if (lexer_.accept("(")) {
    if (lexer_.accept(")")) return TupleType{};
    Type first = type();
    if (lexer_.accept(")")) return first;
    if (!lexer_.accept(",")) lexer_.fail_expecting("',' or ')'");
    std::vector<Type> fields = types_until(")");
    fields.insert(fields.begin(), std::move(first));
    return TupleType{std::move(fields)};
  }
  if (lexer_.accept("Tensor")) return tensor_arguments();
  if (lexer_.accept("fn")) return function_type();
  if (lexer_.accept("ref")) {
    lexer_.expect("(");
    const Type content = type();
    lexer_.expect(")");
    return RefType{erase_symbols(content)};
  }
  return named_type();
}

std::vector<Type> TypeParser::types_until(std::string_view close) {
  std::vector<Type> types;
  lexer_.list_until(close, [&] { types.push_back(type()); });
  return types;
}

Type TypeParser::function_type() {
  FunctionType function{.type_parameters = parse_type_parameters(lexer_)};
  const size_t outer = variables.size();
  variables.insert(variables.end(), function.type_parameters.begin(), function.type_parameters.end());
  lexer_.expect("(");
  function.parameters = types_until(")");
  lexer_.expect("->");
  function.result = type();
  variables.resize(outer);
  return erase_symbols(std::move(function));
}

Type TypeParser::named_type() {
  const Location location = lexer_.location();
  std::string name(lexer_.expect(Token::Kind::Identifier, "a type").text);
  if (std::ranges::count(variables, name) > 0) return TypeVariable{std::move(name)};
  if (const std::optional<DType> scalar = parse_dtype(name)) return TensorType{*scalar, {}};
  const Declaration* alias = linker_.find_alias(name, location);
  const std::optional<int> place = alias ? std::nullopt : linker_.find_type(name);
  if (!alias && !place)
    fail_at(location, "there is no type named {}{}", name, did_you_mean(name, linker_.type_names()));
  std::vector<Type> arguments;
  if (lexer_.accept("[")) arguments = types_until("]");
  const size_t expected =
      (alias ? alias->type_parameters : linker_.module().types[*place].type_parameters).size();
  if (arguments.size() != expected) {
    fail_at(location, "{} takes {} type argument{}, but is given {}", name, expected,
            expected == 1 ? "" : "s", arguments.size());
  }
  if (!alias) return erase_symbols(DataType{std::move(name), std::move(arguments)});
  const Type meant = instantiate(aliased_type(*alias), alias->type_parameters, arguments);
  at_place(location, [&] { types::check_size(meant); });
  return meant;
}

Type TypeParser::aliased_type(const Declaration& alias) {
  std::vector<std::string> outer = std::exchange(variables, alias.type_parameters);
  Type meant;
  read_definition(alias, [&] { meant = type(); });
  variables = std::move(outer);
  return meant;
}

void TypeParser::read_definition(const Declaration& definition, const std::function<void()>& read) {
  if (std::ranges::count(being_read_, &definition) != 0)
    fail_at(definition.location, "{}{} is defined in terms of itself", definition.is_type() ? "" : "@",
            definition.name);
  linker_.note_reading(definition);
  const Lexer::Detour detour(lexer_, definition.location.source, definition.rest);
  being_read_.push_back(&definition);
  read();
  being_read_.pop_back();
  if (lexer_.peek().offset != definition.end) lexer_.fail_expecting("';'");
}

const Declaration& TypeParser::constant() {
  const Location location = lexer_.location();
  const std::string name = name_of(lexer_.next());
  const Declaration* found = linker_.find_constant(name, location);
  if (!found) fail_at(location, "there is no constant named @{0}\ndeclare it as in: const @{0} = 4;", name);
  return *found;
}

TensorType TypeParser::tensor_arguments() {
  const Location location = lexer_.location();
  Shape shape;
  lexer_.expect("[");
  lexer_.expect("(");
  lexer_.list_until(")", [&] { shape.push_back(axis()); });
  if (std::ssize(shape) > kMaxRank) fail_at(location, "a tensor may have at most {} axes", kMaxRank);
  at_place(location, [&] { check_element_count(shape); });
  lexer_.expect(",");
  const DType element = dtype();
  lexer_.expect("]");
  return {element, std::move(shape)};
}

DType TypeParser::dtype() {
  const std::optional<DType> parsed = parse_dtype(lexer_.peek().text);
  if (!parsed) lexer_.fail_expecting("an element type, such as float32, int64 or bool");
  lexer_.next();
  return *parsed;
}

Dim TypeParser::axis() {
  if (lexer_.accept("?")) return Dim::any();
  const Location location = lexer_.location();
  Dim length = sum(true);
  if (length.constant().value_or(0) < 0) {
    fail_at(location, "an axis cannot have a negative length\nwrite ? for a length known only at run time");
  }
  return length;
}

Dim TypeParser::dim() {
  const Location location = lexer_.location();
  Dim size = sum(false);
  if (size.is_any()) fail_at(location, "this size is ?, which can stand only in a type");
  return size;
}

Dim TypeParser::sum(bool may_name) {
  const Lexer::Nesting nesting(lexer_);
  Dim total = term(may_name);
  while (lexer_.at("+") || lexer_.at("-")) {
    const bool adds = lexer_.next().text == "+";
    const Dim operand = term(may_name);
    total = total.is_any() || operand.is_any() ? Dim::any() : adds ? total + operand : total - operand;
  }
  return total;
}

Dim TypeParser::term(bool may_name) {
  Dim total = factor(may_name);
  while (lexer_.accept("*")) {
    const Dim operand = factor(may_name);
    total = total.is_any() || operand.is_any() ? Dim::any() : total * operand;
  }
  return total;
}

Dim TypeParser::factor(bool may_name) {
  if (lexer_.at(Token::Kind::Number) || (lexer_.at("-") && is_number(lexer_.peek_second()))) {
    return parse_integer(lexer_);
  }
  if (lexer_.accept("-")) {
    const Lexer::Nesting nesting(lexer_);
    const Dim operand = factor(may_name);
    return operand.is_any() ? operand : -operand;
  }
  if (lexer_.accept("(")) {
    Dim inner = sum(may_name);
    lexer_.expect(")");
    return inner;
  }
  if (lexer_.at(Token::Kind::Global)) {
    Dim value;
    read_definition(constant(), [&] { value = sum(false); });
    return value;
  }
  if (lexer_.at(Token::Kind::Local)) {
    fail_at(lexer_.location(),
            "expected a size or a constant, but found the variable {0}\n"
            "name its value first, with `dim n = size_from({0});`, and write n here",
            lexer_.peek().text);
  }
  if (lexer_.at("meta") && lexer_.peek_second().text == "[") {
    const MetaReference reference = parse_meta_reference(lexer_);
    const Attr value = linker_.metadata(reference.location).attribute(reference);
    if (const Dim* size = std::get_if<Dim>(&value.value)) return *size;
    fail_at(reference.location, "this is not a size");
  }
  const Location location = lexer_.location();
  const std::string_view name = lexer_.expect(Token::Kind::Identifier, "a size").text;
  if (const SizeFunction* function = find_size_function(name); function && lexer_.accept("(")) {
    Shape operands;
    lexer_.list_until(")", [&] { operands.push_back(sum(may_name)); });
    if (operands.size() != function->operands)
      fail_at(location, "{} takes {} sizes", name, function->operands);
    return std::ranges::any_of(operands, &Dim::is_any) ? Dim::any()
                                                       : compiler::apply(function->kind, operands);
  }
  if (!may_name && !sizes_.contains(name)) {
    fail_at(location, "there is no size named {}\nsizes are named in types; text goes in quotes", name);
  }
  return size_named(name);
}

const Dim& TypeParser::size_named(std::string_view name) {
  auto entry = sizes_.find(name);
  if (entry == sizes_.end()) entry = sizes_.emplace(name, Dim::size(std::string(name))).first;
  return entry->second;
}

void TypeParser::rename_size(std::string_view name, const Dim& symbol) { sizes_[std::string(name)] = symbol; }

Attr TypeParser::attribute() {
  const Lexer::Nesting nesting(lexer_);
  if (lexer_.accept("None") || lexer_.accept("nullptr")) return {};
  if (lexer_.accept("True") || lexer_.accept("true")) return true;
  if (lexer_.accept("False") || lexer_.accept("false")) return false;
  if (lexer_.accept("?")) return Dim::any();
  if (lexer_.at(Token::Kind::String)) return unquote(lexer_.next().text);
  if (lexer_.at("[") || lexer_.at("(")) {
    const bool is_tuple = lexer_.next().text == "(";
    Attr::List items;
    lexer_.list_until(is_tuple ? ")" : "]", [&] { items.push_back(attribute()); });
    // TVM prints a null object as `(nullptr)`.
    if (is_tuple && items.size() == 1 && items[0].is_none()) return {};
    return items;
  }
  if (is_float_number(lexer_.at("-") ? lexer_.peek_second() : lexer_.peek())) return parse_double(lexer_);
  if (lexer_.at(Token::Kind::Identifier)) {
    const std::string_view name = lexer_.peek().text;
    const std::string_view second = lexer_.peek_second().text;
    if (name == "meta" && second == "[") {
      const MetaReference reference = parse_meta_reference(lexer_);
      return linker_.metadata(reference.location).attribute(reference);
    }
    if (parse_dtype(name)) return std::string(lexer_.next().text);
    if (name == "VirtualDevice" && second == "(") {
      lexer_.skip_item();
      return {};
    }
  } else if (lexer_.at(Token::Kind::Global)) {
    const std::string_view after = lexer_.peek_second().text;
    if (after == "+" || after == "-" || after == "*") return sum(false);
    Attr value;
    read_definition(constant(), [&] { value = attribute(); });
    return value;
  } else if (!lexer_.at(Token::Kind::Number) && !lexer_.at(Token::Kind::Local) && !lexer_.at("-")) {
    lexer_.fail_expecting("an attribute's value: a number, text, a size, None or a list");
  }
  return sum(false);
}

}  // namespace relay::compiler::text
