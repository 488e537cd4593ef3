#include "vm/verifier.h"

#include <algorithm>

#include "runtime/adt.h"
#include "runtime/error.h"
#include "vm/opcodes.h"
#include "vm/scalar_ops.h"

namespace relay {
namespace {

void check_index(size_t index, size_t count, std::string_view what) {
  if (index >= count) fail("there is no {} {}", what, index);
}

void check_count(size_t given, size_t expected, std::string_view what) {
  if (given != expected) fail("it has {} {} instead of {}", given, what, expected);
}

void verify_types(const TypeTable& types) {
  using Kind = ValueType::Kind;
  std::vector<int> depths;
  for (const ValueType& type : types) {
    if (type.kind > Kind::Reference) fail("a type is of an unknown kind");
    check_index(static_cast<size_t>(type.dtype), kDTypeCount, "element type");
    for (const Dimension& dimension : type.shape) {
      if (dimension.size < Dimension::kAny) fail("a type has a negative dimension");
    }
    if ((type.kind == Kind::Tensor ? !type.parts.empty() : !type.shape.empty()) ||
        (type.kind != Kind::Data && !type.constructors.empty())) {
      fail("a type has members of another kind");
    }
    if (type.kind == Kind::Function && type.parts.empty()) fail("a function type has no result");
    if (type.kind == Kind::Reference && type.parts.size() != 1) fail("a reference type has no one content");
    int depth = 0;
    for (const TypeId part : type.parts) {
      check_index(part, depths.size(), "earlier type");
      depth = std::max(depth, depths[part] + 1);
    }
    if (depth > kMaxTypeDepth) fail("a type nests more than {} deep", kMaxTypeDepth);
    depths.push_back(depth);
    for (const ConstructorType& constructor : type.constructors) {
      if (constructor.tag == kTupleTag) fail("the constructor {} has a tuple's tag", constructor.name);
      for (const TypeId field : constructor.fields) check_index(field, types.size(), "type");
    }
  }
}

void verify_kernels(const Program& program) {
  for (const KernelInfo& kernel : program.kernels) {
    const size_t buffers = kernel.buffers.size();
    if (buffers != 0 && (buffers < kernel.inputs || buffers > size_t{kernel.inputs} + kernel.outputs))
      fail("a kernel describes other buffers than it has");
    for (const BufferType& buffer : kernel.buffers)
      check_index(static_cast<size_t>(buffer.dtype), kDTypeCount, "element type");
    for (const CostFormula* formula : {&kernel.flops, &kernel.bytes}) {
      for (const CostTerm& term : *formula) {
        for (const uint32_t size : term.sizes) check_index(size, kernel.sizes, "kernel size");
      }
    }
  }
  for (const KernelSet& set : program.kernel_sets) {
    for (const ConstantOverride& replacement : set.constants) {
      check_index(replacement.constant, program.constants.size(), "constant");
    }
  }
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Program& program, const FunctionInfo& function)
      : program_(program), function_(function), starts_(function.code.size()) {}

  void verify() {
    verify_header();
    Flow flow = Flow::Continues;
    while (offset_ < function_.code.size()) {
      starts_[offset_] = true;
      const DecodedInstruction instruction = decode(function_.code, offset_);
      for (const DecodedInstruction::Field& field : instruction.fields) {
        for (const uint32_t word : field.words) verify_operand(field.letter, word);
      }
      verify_counts(instruction);
      flow = info(instruction.opcode).flow;
      offset_ += instruction.size;
    }
    if (flow == Flow::Continues) fail("control runs off the end");
    for (const auto& [from, to] : jumps_) {
      offset_ = from;
      if (to >= starts_.size() || !starts_[to]) fail("a jump lands outside every instruction's start");
    }
  }

  size_t offset() const { return offset_; }

 private:
  using Kind = Operand::Kind;

  void verify_header() const {
    const Signature& signature = function_.signature;
    for (const Parameter& parameter : signature.parameters)
      check_index(parameter.type, program_.types.size(), "type");
    check_index(signature.result, program_.types.size(), "type");
    if (function_.registers > kMaxRegisters) fail("it has more than {} registers", kMaxRegisters);
    if (signature.parameters.size() + function_.captures > function_.registers) {
      fail("it has fewer registers than parameters and captures");
    }
    if (function_.exported && function_.captures != 0) fail("it is exported, but has captures");
    for (const CodeLocation& location : function_.locations) {
      check_index(location.source, program_.strings.size(), "string");
      check_index(location.inlined, program_.strings.size() + 1, "string");
    }
    for (const CodeNote& note : function_.notes) check_index(note.text, program_.strings.size(), "string");
    if (!std::ranges::is_sorted(function_.locations, {}, &CodeLocation::offset) ||
        !std::ranges::is_sorted(function_.notes, {}, &CodeNote::offset)) {
      fail("its locations or notes are out of order");
    }
  }

  void verify_operand(char letter, uint32_t word) {
    switch (letter) {
      case 'd':
      case 'r': return verify_tagged({word}, {Kind::Register});
      case 'v': return verify_tagged({word}, {Kind::Register, Kind::Moved, Kind::Constant});
      case 'n': return verify_tagged({word}, {Kind::Register, Kind::Immediate});
      case 'b': return verify_tagged({word}, {Kind::Register, Kind::Constant, Kind::Arena, Kind::ArenaAt});
      case 't': return check_index(word, kDTypeCount, "element type");
      case 'u': return check_index(word, std::size(kUnaryOpNames), "unary operation");
      case 'o': return check_index(word, std::size(kBinaryOpNames), "binary operation");
      case 'f': return check_index(word, program_.functions.size(), "function");
      case 'k': return check_index(word, program_.kernels.size(), "kernel");
      case 's': return check_index(word, program_.strings.size(), "string");
      case 'l':
        // Only `loop` goes back, and it polls for cancellation.
        if (static_cast<int32_t>(word) <= 0) fail("a jump other than a loop goes back");
        [[fallthrough]];
      case 'p': jumps_.emplace_back(offset_, offset_ + static_cast<int32_t>(word)); return;
      default: return;
    }
  }

  void verify_tagged(Operand operand, std::initializer_list<Kind> allowed) const {
    const Kind kind = operand.kind();
    if (std::find(allowed.begin(), allowed.end(), kind) == allowed.end())
      fail("an operand is of the wrong kind");
    if (kind == Kind::Constant) {
      check_index(operand.index(), program_.constants.size(), "constant");
    } else if (kind != Kind::Immediate && kind != Kind::Arena) {
      check_index(operand.index(), function_.registers, "register");
    }
  }

  /// The lengths of lists that another operand dictates.
  void verify_counts(const DecodedInstruction& instruction) const {
    const auto word = [&](size_t field) { return instruction.fields[field].words[0]; };
    const auto count = [&](size_t field) { return instruction.fields[field].words.size(); };
    switch (instruction.opcode) {
      case Opcode::Call:
      case Opcode::TailCall: {
        const FunctionInfo& callee = program_.functions[word(0)];
        return check_count(count(1), callee.signature.parameters.size() + callee.captures, "arguments");
      }
      case Opcode::MakeClosure:
        return check_count(count(2), program_.functions[word(1)].captures, "captures");
      case Opcode::ArenaExtend: return check_count(count(1), count(0), "sizes");
      case Opcode::CallKernel: {
        const KernelInfo& kernel = program_.kernels[word(0)];
        check_count(count(1), size_t{kernel.inputs} + kernel.outputs, "buffers");
        return check_count(count(2), kernel.sizes, "sizes");
      }
      default: return;
    }
  }

  const Program& program_;
  const FunctionInfo& function_;
  std::vector<bool> starts_;
  std::vector<std::pair<size_t, size_t>> jumps_;
  size_t offset_ = 0;
};

}  // namespace

void verify(const Program& program) {
  verify_types(program.types);
  verify_kernels(program);
  for (const SourceLine& line : program.source_lines)
    check_index(line.text, program.strings.size(), "string");
  for (const FunctionInfo& function : program.functions) {
    FunctionVerifier verifier(program, function);
    try {
      verifier.verify();
    } catch (const Error& error) {
      fail("@{}, at word {}: {}", function.name, verifier.offset(), error.what());
    }
  }
}

}  // namespace relay
