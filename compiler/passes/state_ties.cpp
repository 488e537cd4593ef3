#include "compiler/passes/state_ties.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

/// The first few, for a message.
std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kMaxShownNames = 6;
  const std::span shown = std::span(names).first(std::min(names.size(), kMaxShownNames));
  return comma_separated(shown) + (names.size() > kMaxShownNames ? ", ..." : "");
}

/// The output's name that the two sides of a pattern give for an input's, if they fit it.
std::optional<std::string> output_for(std::string_view name, std::string_view input, std::string output) {
  const size_t star = input.find('*');
  if (star == std::string_view::npos) return name == input ? std::optional(output) : std::nullopt;
  if (name.size() + 1 < input.size() || !name.starts_with(input.substr(0, star)) ||
      !name.ends_with(input.substr(star + 1)))
    return std::nullopt;
  return output.replace(output.find('*'), 1, name.substr(star, name.size() + 1 - input.size()));
}

}  // namespace

std::vector<Type> output_types(const Function& function) {
  const auto* tuple = function.result_type.as<TupleType>();
  return tuple != nullptr ? tuple->fields : std::vector{function.result_type};
}

std::vector<StateTie> find_state_ties(const Function& function, const std::vector<std::string>& patterns) {
  const std::vector<Type> results = output_types(function);
  if (std::ranges::any_of(results, [](const Type& type) { return type.as<TupleType>() != nullptr; }))
    fail("@{} cannot have a state, since its result is a tuple of tuples", function.name);
  std::vector<std::string> inputs;
  for (const Parameter& parameter : function.parameters)
    inputs.push_back(function.values[parameter.value.id].name);
  std::vector<std::string> outputs = function.output_names;
  while (outputs.size() < results.size()) outputs.push_back(fmt::format("output_{}", outputs.size()));
  outputs.resize(results.size());

  std::vector<StateTie> ties;
  for (const std::string& pattern : patterns) {
    const size_t sign = pattern.find('=');
    const std::string from = pattern.substr(0, sign);
    const std::string to = sign == std::string::npos ? "" : pattern.substr(sign + 1);
    const auto stars = std::ranges::count(from, '*');
    if (to.empty() || stars > 1 || stars != std::ranges::count(to, '*'))
      fail("a state is written INPUT=OUTPUT, with one * on each side or none, not {:?}", pattern);
    const size_t before = ties.size();
    for (size_t input = 0; input < inputs.size(); ++input) {
      const std::optional<std::string> name = output_for(inputs[input], from, to);
      if (!name) continue;
      const auto output = static_cast<size_t>(std::ranges::find(outputs, *name) - outputs.begin());
      if (output == outputs.size())
        fail("the state {:?} needs the output {:?}\n  the outputs are: {}", inputs[input], *name,
             some_of(outputs));
      const Type taken = erase_symbols(function.parameters[input].type);
      if (taken.as<TensorType>() == nullptr || !compatible(taken, erase_symbols(results[output]))) {
        fail("a state must be a tensor of one type, but {:?} is {} and {:?} is {}", inputs[input],
             to_string(taken), *name, to_string(results[output]));
      }
      if (std::ranges::count(ties, input, &StateTie::input) > 0)
        fail("the input {:?} is tied twice", inputs[input]);
      ties.push_back({input, output});
    }
    if (ties.size() == before)
      fail("no input fits the state {:?}\n  the inputs are: {}", pattern, some_of(inputs));
  }
  std::ranges::sort(ties, {}, &StateTie::input);
  return ties;
}

}  // namespace relay::compiler
