#include "vm/source_comments.h"

#include <fmt/core.h>

#include "runtime/wording.h"

namespace relay {

SourceComments::SourceComments(const Program& program) : program_(program) {
  for (const SourceLine& line : program.source_lines) texts_[{line.source, line.line}] = line.text;
}

std::string SourceComments::start(const FunctionInfo& function) {
  last_heading_.clear();
  int next = 0;
  return comma_separated(function.signature.parameters,
                         [&](const Parameter& one) { return fmt::format("r{} is %{}", next++, one.name); });
}

std::string SourceComments::heading(const CodeLocation& location) const {
  std::string text = program_.strings[location.source];
  if (location.line != 0) text += fmt::format(":{}", location.line);
  if (location.inlined != 0) text += ", in @" + program_.strings[location.inlined - 1];
  if (const auto line = texts_.find({location.source, location.line}); line != texts_.end())
    text += ": " + program_.strings[line->second];
  return text;
}

std::vector<std::string> SourceComments::above(const CodePlace& place) {
  std::vector<std::string> lines;
  if (const auto locations = place.locations(); !locations.empty()) {
    const std::string text = heading(locations[0]);
    if (text != std::exchange(last_heading_, text)) lines.push_back(text);
  }
  for (const std::string& other : place.notes(CodeNote::Kind::FusedPlace)) lines.push_back("with " + other);
  for (std::string& remark : place.notes(CodeNote::Kind::Remark)) lines.push_back(std::move(remark));
  return lines;
}

std::string SourceComments::beside(const CodePlace& place, const DecodedInstruction& instruction) const {
  std::vector<std::string_view> weights;
  for (const DecodedInstruction::Field& field : instruction.fields) {
    if (field.letter != 'b' && field.letter != 'v') continue;
    for (const uint32_t word : field.words) {
      const Operand operand{word};
      if (operand.kind() == Operand::Kind::Constant && !constant_name(program_, operand.index()).empty())
        weights.push_back(constant_name(program_, operand.index()));
    }
  }
  const std::string results = comma_separated(place.notes(CodeNote::Kind::Result),
                                              [](const std::string& name) { return "%" + name; });
  if (weights.empty()) return results;
  return results + (results.empty() ? "" : " ") + "from " + comma_separated(weights);
}

}  // namespace relay
