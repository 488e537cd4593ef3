// `info` and `disasm`, which read a file and never load its kernels.

#include <algorithm>
#include <set>

#include "runtime/wording.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/json_text.h"
#include "vm/disassembler.h"
#include "vm/outputs.h"

namespace relay {
namespace {

struct Sizes {
  size_t weights = 0;
  size_t kernels = 0;
  size_t bytecode = 0;
};

Sizes sizes_of(const Program& program) {
  Sizes sizes;
  std::set<std::pair<const void*, size_t>> counted;  // Constants may share their bytes.
  const auto count = [&](const NDArray& constant) {
    if (counted.emplace(constant.data(), constant.bytes()).second) sizes.weights += constant.bytes();
  };
  for (const NDArray& constant : program.constants) count(constant);
  for (const KernelSet& set : program.kernel_sets) {
    sizes.kernels += set.library.size();
    for (const ConstantOverride& packed : set.constants) count(packed.value);
  }
  for (const FunctionInfo& function : program.functions)
    sizes.bytecode += std::span(function.code).size_bytes();
  return sizes;
}

std::string value_json(const TypeTable& types, const Parameter& value) {
  const ValueType& type = types.at(value.type);
  std::vector<std::pair<std::string_view, std::string>> members = {
      {"name", json_quote(value.name)}, {"type", json_quote(to_string(types, value.type))}};
  if (type.kind == ValueType::Kind::Tensor) {
    members.emplace_back("dtype", json_quote(to_string(type.dtype)));
    members.emplace_back("shape", json_list(type.shape, [](const Dimension& dimension) -> std::string {
                           if (dimension.is_fixed()) return std::to_string(dimension.size);
                           return dimension.name.empty() ? "null" : json_quote(dimension.name);
                         }));
  }
  return json_object(members);
}

std::string function_json(const TypeTable& types, const FunctionInfo& function) {
  const auto to_json = [&](const Parameter& value) { return value_json(types, value); };
  return json_object({{"name", json_quote(function.name)},
                      {"signature", json_quote(to_string(types, function.signature))},
                      {"inputs", json_list(function.signature.parameters, to_json)},
                      {"outputs", json_list(outputs_of(types, function.signature), to_json)}});
}

void print_json(const Executable& executable, const std::vector<const FunctionInfo*>& exported) {
  const Program& program = executable.program();
  const Sizes sizes = sizes_of(program);
  const KernelSet* chosen = executable.best_kernel_set();
  const auto target_json = [&](const KernelSet& set) {
    return json_object({{"target", json_quote(set.target)},
                        {"architecture", json_quote(set.architecture)},
                        {"cpu_features", json_list(set.features, json_quote)},
                        {"chosen", fmt::format("{}", &set == chosen)}});
  };
  print(json_object({
      {"format_version", std::to_string(executable.format_version())},
      {"file_bytes", std::to_string(executable.bytes().size())},
      {"weight_bytes", std::to_string(sizes.weights)},
      {"kernel_bytes", std::to_string(sizes.kernels)},
      {"bytecode_bytes", std::to_string(sizes.bytecode)},
      {"constants", std::to_string(program.constants.size())},
      {"kernels", std::to_string(program.kernels.size())},
      {"targets", json_list(program.kernel_sets, target_json)},
      {"runs_here", fmt::format("{}", chosen != nullptr || program.kernel_sets.empty())},
      {"weights_verified", "true"},
      {"functions",
       json_list(exported,
                 [&](const FunctionInfo* function) { return function_json(program.types, *function); })},
  }));
  print("\n");
}

void print_text(const Executable& executable, const std::vector<const FunctionInfo*>& exported) {
  const Program& program = executable.program();
  const Sizes sizes = sizes_of(program);
  const auto print_size = [](std::string_view label, size_t bytes, const std::string& detail) {
    print(fmt::format("{:<16}{}{}\n", label, format_bytes(static_cast<double>(bytes)), detail));
  };
  const auto in = [](size_t count, std::string_view noun) { return " in " + count_of(count, noun); };
  print(fmt::format("format version  {}\n", executable.format_version()));
  print_size("file", executable.bytes().size(), ", every checksum verified");
  print_size("weights", sizes.weights, in(program.constants.size(), "constant"));
  print_size("kernels", sizes.kernels, in(program.kernels.size(), "kernel"));
  print_size("bytecode", sizes.bytecode, in(program.functions.size(), "function"));
  const KernelSet* chosen = executable.best_kernel_set();
  for (const KernelSet& set : program.kernel_sets) {
    print(fmt::format("target          {} ({}){}\n", set.target, set.architecture,
                      &set == chosen ? ", chosen for this CPU" : ""));
    print(fmt::format("  CPU features  {}\n", list_or_none(set.features)));
  }
  if (chosen == nullptr && !program.kernel_sets.empty())
    print("this CPU cannot run the file: compile it with another --target\n");
  print("\n");
  for (const FunctionInfo* function : exported) {
    print(fmt::format("@{}{}\n", function->name, to_string(program.types, function->signature)));
    if (!function->signature.output_names.empty())
      print(fmt::format("  outputs: {}\n", comma_separated(function->signature.output_names)));
  }
}

}  // namespace

void info_command(const std::string& path, bool json) {
  const Ref<Executable> executable = Executable::load(path);
  std::vector<const FunctionInfo*> exported;
  for (const FunctionInfo& function : executable->program().functions) {
    if (function.exported) exported.push_back(&function);
  }
  (json ? print_json : print_text)(*executable, exported);
}

void disasm_command(const std::string& path, const std::string& function) {
  const Ref<Executable> executable = Executable::load(path);
  const Program& program = executable->program();
  if (function.empty()) return print(disassemble(program));
  // Unlike a call, a listing may be of a function that is not exported.
  const auto found = std::ranges::find(program.functions, function.substr(function.starts_with('@') ? 1 : 0),
                                       &FunctionInfo::name);
  print(disassemble(program, found != program.functions.end()
                                 ? *found
                                 : executable->function(executable->find_function(function))));
}

}  // namespace relay
