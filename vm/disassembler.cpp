#include "vm/disassembler.h"

#include <fmt/core.h>

#include <map>

#include "runtime/adt.h"
#include "runtime/json.h"
#include "runtime/wording.h"
#include "vm/opcodes.h"
#include "vm/scalar_ops.h"
#include "vm/source_comments.h"

namespace relay {
namespace {

using Field = DecodedInstruction::Field;

class Disassembler {
 public:
  Disassembler(const Program& program, ListingStyle style)
      : program_(program), style_(style), comments_(program) {
    for (const ValueType& type : program.types) {
      for (const ConstructorType& constructor : type.constructors)
        constructors_[constructor.tag] = constructor.name;
    }
  }

  std::string tables() const {
    std::string text;
    for (TypeId id = 0; id < program_.types.size(); ++id) {
      const ValueType& type = program_.types[id];
      if (type.kind != ValueType::Kind::Data) continue;
      text += fmt::format(
          "type {} {{ {} }}\n", to_string(program_.types, id),
          comma_separated(type.constructors, [&](const ConstructorType& one) { return declaration(one); }));
    }
    for (size_t i = 0; i < program_.constants.size(); ++i) {
      const NDArray& constant = program_.constants[i];
      if (constant.rank() == 0) continue;  // Scalars are shown where they are used.
      text += fmt::format("constant c{}: {}{}\n", i, format_tensor_type(constant.dtype(), constant.shape()),
                          style_.with_source ? trailing_comment(constant_name(program_, i)) : "");
    }
    for (size_t i = 0; i < program_.kernels.size(); ++i) {
      const KernelInfo& kernel = program_.kernels[i];
      text +=
          printable(fmt::format("kernel k{}: {} ({})", i, kernel.name, comma_separated(kernel.operators))) +
          "\n";
    }
    return text;
  }

  std::string listing(const FunctionInfo& function) {
    find_labels(function);
    std::string text =
        coloured(kBold, fmt::format("{}def @{}{}", function.exported ? "export " : "", function.name,
                                    to_string(program_.types, function.signature)));
    const std::string captures =
        function.captures == 0 ? "" : fmt::format(", {} captured", function.captures);
    text += trailing_comment(count_of(function.registers, "register") + captures) + "\n";
    if (const std::string parameters = comments_.start(function); style_.with_source && !parameters.empty())
      text += trailing_comment(parameters) + "\n";
    for (offset_ = 0; offset_ < function.code.size();) {
      if (const auto label = labels_.find(offset_); label != labels_.end())
        text += coloured(kBold, fmt::format("L{}:", label->second)) + "\n";
      const DecodedInstruction instruction = decode(function.code, offset_);
      text += style_.with_source ? with_comments(function, instruction) : "  " + show(instruction) + "\n";
      offset_ += instruction.size;
    }
    return text;
  }

 private:
  // A terminal's codes.
  static constexpr std::string_view kBold = "1";
  static constexpr std::string_view kGreen = "32";
  static constexpr std::string_view kCyan = "36";

  std::string coloured(std::string_view code, std::string_view text) const {
    return style_.in_colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, printable(text)) : printable(text);
  }

  std::string comment(std::string_view text) const { return coloured(kGreen, fmt::format("// {}", text)); }
  std::string trailing_comment(std::string_view text) const {
    return text.empty() ? "" : "  " + comment(text);
  }

  std::string with_comments(const FunctionInfo& function, const DecodedInstruction& instruction) {
    const CodePlace place(program_, function, offset_);
    std::string text;
    for (const std::string& line : comments_.above(place)) text += "  " + comment(line) + "\n";
    return text + "  " + show(instruction) + trailing_comment(comments_.beside(place, instruction)) + "\n";
  }

  std::string declaration(const ConstructorType& constructor) const {
    if (constructor.fields.empty()) return constructor.name;
    const auto show_type = [&](TypeId field) { return to_string(program_.types, field); };
    return fmt::format("{}({})", constructor.name, comma_separated(constructor.fields, show_type));
  }

  void find_labels(const FunctionInfo& function) {
    labels_.clear();
    for (size_t offset = 0; offset < function.code.size();) {
      const DecodedInstruction instruction = decode(function.code, offset);
      for (const Field& field : instruction.fields) {
        if (field.letter != 'l' && field.letter != 'p') continue;
        for (const uint32_t word : field.words) labels_[offset + static_cast<int32_t>(word)] = 0;
      }
      offset += instruction.size;
    }
    size_t next = 0;
    for (auto& label : labels_) label.second = next++;
  }

  /// Destinations come first, as in "r2 = add.i32 r0, 1".
  std::string show(const DecodedInstruction& instruction) {
    std::string destinations;
    std::string mnemonic(info(instruction.opcode).mnemonic);
    std::vector<std::string> operands;
    for (const Field& field : instruction.fields) {
      const std::string text =
          comma_separated(field.words, [&](uint32_t word) { return show(field.letter, word); });
      if (field.letter == 'd') {
        destinations = text + " = ";
      } else if (field.letter == 'u' || field.letter == 'o' || field.letter == 't') {
        mnemonic += "." + text;
      } else if (!field.is_list) {
        operands.push_back(text);
      } else if (!text.empty()) {
        operands.push_back(instruction.fields.size() == 1 ? text : "(" + text + ")");
      }
    }
    return destinations + coloured(kCyan, mnemonic) + (operands.empty() ? "" : " ") +
           printable(comma_separated(operands));
  }

  std::string show(char letter, uint32_t word) {
    switch (letter) {
      case 'i': return std::to_string(static_cast<int32_t>(word));
      case 'z': return std::to_string(word * Operand::kArenaUnit);
      case 't': return std::string(to_string(static_cast<DType>(word)));
      case 'u': return std::string(kUnaryOpNames[word]);
      case 'o': return std::string(kBinaryOpNames[word]);
      case 'l':
      case 'p': return fmt::format("L{}", labels_.at(offset_ + static_cast<int32_t>(word)));
      case 'f': return "@" + program_.functions[word].name;
      case 'k': return fmt::format("k{}:{}", word, program_.kernels[word].name);
      case 's': return json_quote(program_.strings[word]);
      case 'c':
        if (word == kTupleTag) return "tuple";
        return constructors_.contains(word) ? constructors_.at(word) : fmt::format("#{}", word);
      default: return show(Operand{word});
    }
  }

  std::string show_constant(uint32_t index) const {
    const NDArray& constant = program_.constants[index];
    if (constant.rank() != 0) return fmt::format("c{}", index);
    return fmt::format("{}({})", to_string(constant.dtype()),
                       format_scalar(load_scalar(constant.dtype(), constant.data())));
  }

  std::string show(Operand operand) const {
    switch (operand.kind()) {
      case Operand::Kind::Register: return fmt::format("r{}", operand.index());
      case Operand::Kind::Moved: return fmt::format("^r{}", operand.index());
      case Operand::Kind::Constant: return show_constant(operand.index());
      case Operand::Kind::Immediate: return std::to_string(operand.immediate());
      case Operand::Kind::Arena: return fmt::format("[{}]", operand.index() * Operand::kArenaUnit);
      case Operand::Kind::ArenaAt: return fmt::format("[r{}]", operand.index());
    }
    return {};
  }

  const Program& program_;
  ListingStyle style_;
  SourceComments comments_;
  std::map<uint32_t, std::string> constructors_;
  std::map<size_t, size_t> labels_;  // From an offset to its label's number.
  size_t offset_ = 0;
};

}  // namespace

std::string disassemble(const Program& program, ListingStyle style) {
  Disassembler disassembler(program, style);
  std::string text = disassembler.tables();
  for (const FunctionInfo& function : program.functions) {
    text += (text.empty() ? "" : "\n") + disassembler.listing(function);
  }
  return text;
}

std::string disassemble(const Program& program, const FunctionInfo& function, ListingStyle style) {
  return Disassembler(program, style).listing(function);
}

}  // namespace relay
