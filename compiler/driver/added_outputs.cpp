#include "compiler/driver/added_outputs.h"

#include <unordered_map>

#include "compiler/ir/rewriter.h"
#include "compiler/support/name_patterns.h"

namespace relay::compiler {

std::vector<std::string> pair_result_with_variables(Module& parsed, std::span<const std::string> patterns) {
  const std::optional<FunctionId> id = parsed.find_function("main");
  if (!id) fail("--outputs applies to @main, but there is none");
  // Calls of @main go on reaching the original.
  Function main = parsed.functions[*id];
  std::string other_name = "main_called";
  while (parsed.find_function(other_name)) other_name += "_";
  parsed.functions[*id].name = other_name;
  parsed.functions[*id].exported = false;

  std::vector<std::string> names;
  std::unordered_map<std::string, Value> last_of_name;
  for (const Binding& binding : main.body.bindings) {
    if (!binding.result || binding.as<node::Lambda>() || binding.as<node::FunctionRef>()) continue;
    const std::string& name = main.values[binding.result.id].name;
    if (name.empty()) continue;
    names.push_back(name);
    last_of_name[name] = binding.result;
  }
  std::vector<std::string> plain_patterns;
  for (const std::string& pattern : patterns)
    plain_patterns.push_back(pattern.substr(pattern.starts_with('%') ? 1 : 0));
  names = at_place(main.location, [&] { return choose_names(plain_patterns, names); });

  Binding all = {main.add_value(), node::Tuple{}, {main.body.result}, main.location};
  for (const std::string& name : names) all.args.push_back(last_of_name.at(name));
  main.body.result = main.body.bindings.emplace_back(std::move(all)).result;
  main.result_type = {};
  parsed.functions.push_back(std::move(main));
  return names;
}

void name_added_outputs(Module& typed, std::span<const std::string> names) {
  Function& main = typed.functions[typed.find_function("main").value()];
  main.result_type = {};
  std::vector<std::string> output_names = main.output_names;
  Builder b(typed);
  Rewriter rewriter(main, b);
  Function flat = rewriter.rewrite_function([&](const Values& args) {
    const Values all = b.fields(rewriter.rewrite_body(args));
    const bool is_several = b.type(all[0]).as<TupleType>() != nullptr && output_names.size() != 1;
    Values outputs = is_several ? b.fields(all[0]) : Values{all[0]};
    output_names.resize(std::min(output_names.size(), outputs.size()));
    while (output_names.size() < outputs.size())
      output_names.push_back(fmt::format("output_{}", output_names.size()));
    for (size_t i = 0; i < names.size(); ++i) {
      const Type type = b.type(all[i + 1]);
      if (type.as<FunctionType>() != nullptr || type.as<RefType>() != nullptr) continue;
      outputs.push_back(all[i + 1]);
      output_names.push_back(names[i]);
    }
    return outputs.size() == 1 ? outputs[0] : b.tuple(outputs);
  });
  flat.output_names = std::move(output_names);
  main = std::move(flat);
}

}  // namespace relay::compiler
