// `info` and `disasm`, which read a file and never load its kernels.

#include <algorithm>
#include <set>

#include "runtime/wording.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/json_report.h"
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

Json value_json(const TypeTable& types, const Parameter& value) {
  const ValueType& type = types.at(value.type);
  Json json = {{"name", value.name}, {"type", to_string(types, value.type)}};
  if (type.kind == ValueType::Kind::Tensor) {
    json["dtype"] = to_string(type.dtype);
    json["shape"] = json_list(type.shape, [](const Dimension& dimension) {
      if (dimension.is_fixed()) return Json(dimension.size);
      return dimension.name.empty() ? Json() : Json(dimension.name);
    });
  }
  return json;
}

Json function_json(const TypeTable& types, const FunctionInfo& function) {
  const auto to_json = [&](const Parameter& value) { return value_json(types, value); };
  return {{"name", function.name},
          {"signature", to_string(types, function.signature)},
          {"inputs", json_list(function.signature.parameters, to_json)},
          {"outputs", json_list(outputs_of(types, function.signature), to_json)}};
}

void print_json(const Executable& executable, const std::vector<const FunctionInfo*>& exported) {
  const Program& program = executable.program();
  const Sizes sizes = sizes_of(program);
  const KernelSet* chosen = executable.best_kernel_set();
  const auto target_json = [&](const KernelSet& set) -> Json {
    return {{"target", set.target},
            {"architecture", set.architecture},
            {"cpu_features", set.features},
            {"chosen", &set == chosen}};
  };
  const auto exported_json = [&](const FunctionInfo* function) {
    return function_json(program.types, *function);
  };
  print_json_line({
      {"format_version", executable.format_version()},
      {"file_bytes", executable.bytes().size()},
      {"weight_bytes", sizes.weights},
      {"kernel_bytes", sizes.kernels},
      {"bytecode_bytes", sizes.bytecode},
      {"constants", program.constants.size()},
      {"kernels", program.kernels.size()},
      {"targets", json_list(program.kernel_sets, target_json)},
      {"runs_here", chosen != nullptr || program.kernel_sets.empty()},
      {"weights_verified", true},
      {"functions", json_list(exported, exported_json)},
  });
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
    print(printable("@" + function->name + to_string(program.types, function->signature)) + "\n");
    if (!function->signature.output_names.empty())
      print(fmt::format("  outputs: {}\n", printable(comma_separated(function->signature.output_names))));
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
  const char* no_colour = std::getenv("NO_COLOR");
  const ListingStyle style = {true, is_terminal(stdout) && (no_colour == nullptr || *no_colour == 0)};
  if (function.empty()) return print(disassemble(program, style));
  // Unlike a call, a listing may be of a function that is not exported.
  const auto found = std::ranges::find(program.functions, function.substr(function.starts_with('@') ? 1 : 0),
                                       &FunctionInfo::name);
  print(disassemble(
      program,
      found != program.functions.end() ? *found : executable->function(executable->find_function(function)),
      style));
}

}  // namespace relay
