#include "compiler/text/print_names.h"

#include <algorithm>

#include "compiler/text/literal.h"

namespace relay::compiler::text {
namespace {

/// A size's name as an identifier that means nothing else where a size may stand.
std::string size_identifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c); }, '_');
  constexpr std::string_view kWords[] = {"None", "nullptr", "True", "true", "False", "false"};
  const bool is_taken = is_digit(name[0]) || std::ranges::count(kWords, name) > 0 || parse_dtype(name) ||
                        is_number({Token::Kind::Identifier, name});
  return is_taken ? "_" + name : name;
}

}  // namespace

std::string spell(char sigil, std::string_view name) {
  const bool is_plain = !name.empty() && is_word_character(name[0]) &&
                        std::ranges::all_of(name, [](char c) { return is_word_character(c) || c == '.'; });
  return sigil + (is_plain ? std::string(name) : quote(name));
}

std::string UniqueNames::take(const std::string& wanted) {
  return taken_.insert(wanted).second ? wanted : take_numbered(wanted + "_");
}

std::string UniqueNames::take_numbered(const std::string& prefix) {
  for (int& number = next_number_[prefix];;) {
    if (const auto [name, is_new] = taken_.insert(prefix + std::to_string(number++)); is_new) return *name;
  }
}

FunctionNames::FunctionNames(const Function& function)
    : function_(function), values_(function.values.size()) {
  for (const Parameter& parameter : function.parameters) {
    const std::string& name = function.values[parameter.value.id].name;
    if (!name.empty()) values_[parameter.value.id] = value_names_.take(name);
  }
}

std::string FunctionNames::value(Value value) {
  std::string& name = values_[value.id];
  if (name.empty()) {
    const std::string& own = function_.values[value.id].name;
    name = std::ranges::all_of(own, is_digit) ? value_names_.take_numbered("") : value_names_.take(own);
  }
  return spell('%', name);
}

std::string FunctionNames::field(Value tuple, int index) {
  const std::string name = value(tuple);
  const std::string suffix = "." + std::to_string(index);
  return (value_names_.contains(values_[tuple.id] + suffix) ? "(" + name + ")" : name) + suffix;
}

const std::string& FunctionNames::size(const Dim& symbol) {
  std::string& name = sizes_[symbol];
  if (name.empty()) {
    const std::string& own = symbol.atom()->name;
    name = own.empty() ? size_names_.take_numbered("d") : size_names_.take(size_identifier(own));
  }
  return name;
}

}  // namespace relay::compiler::text
