#include "vm/code_places.h"

#include <algorithm>
#include <functional>

#include "runtime/error.h"

namespace relay {
namespace {

const FunctionInfo& function_at(const Program& program, const uint32_t* pc) {
  for (const FunctionInfo& function : program.functions) {
    const uint32_t* code = function.code.data();
    if (!std::less()(pc, code) && std::less()(pc, code + function.code.size())) return function;
  }
  internal_error("an instruction is in no function");
}

}  // namespace

CodePlace::CodePlace(const Program& program, const uint32_t* pc)
    : program(program), function(function_at(program, pc)), offset(pc - function.code.data()) {}

std::span<const CodeLocation> CodePlace::locations() const {
  const std::vector<CodeLocation>& all = function.locations;
  const auto end = std::ranges::upper_bound(all, offset, {}, &CodeLocation::offset);
  if (end == all.begin()) return {};
  return {std::ranges::lower_bound(all.begin(), end, end[-1].offset, {}, &CodeLocation::offset), end};
}

std::vector<CallSite> CodePlace::calls() const {
  std::vector<CallSite> calls;
  for (const CodeLocation& at : locations())
    calls.push_back(
        {at.inlined == 0 ? function.name : program.strings[at.inlined - 1], to_string(program, at)});
  if (calls.empty()) calls.push_back({function.name, {}});
  return calls;
}

std::vector<std::string> CodePlace::notes(CodeNote::Kind kind) const {
  std::vector<std::string> texts;
  for (const CodeNote& note : std::ranges::equal_range(function.notes, offset, {}, &CodeNote::offset)) {
    if (note.kind == kind) texts.push_back(program.strings[note.text]);
  }
  return texts;
}

std::string to_string(const Program& program, const CodeLocation& location) {
  const std::string& source = program.strings[location.source];
  return location.line == 0 ? source : fmt::format("{}:{}:{}", source, location.line, location.column);
}

std::string_view constant_name(const Program& program, size_t constant) {
  return constant < program.constant_names.size() ? program.constant_names[constant] : std::string_view();
}

}  // namespace relay
