#include "compiler/bytecode/lower_sizes.h"

#include "compiler/bytecode/scoped_map.h"
#include "vm/scalar_ops.h"

namespace relay::compiler::bytecode {
namespace {

class SizeLowering {
 public:
  explicit SizeLowering(DraftFunction& function) : function_(function) {}

  void lower(Body& body) {
    const decltype(known_)::Scope scope(known_);
    Body outer = std::exchange(out_, {});
    for (Instruction& instruction : body) {
      location_ = instruction.location;
      if (instruction.defines) {
        const Arg& source = instruction.fields[1][0];
        const std::optional<int64_t> bits = source.known_bits();
        known_.add(*instruction.defines, bits                             ? value_of(*bits)
                                         : source.kind == Arg::Kind::Size ? value_of(source.size)
                                                                          : source);
        continue;
      }
      for_each_arg(instruction, [&](char letter, Arg& arg) {
        if (arg.kind == Arg::Kind::Size) arg = as_operand(letter, value_of(arg.size));
      });
      for (Arm& arm : instruction.arms) lower(arm.body);
      out_.push_back(std::move(instruction));
    }
    body = std::exchange(out_, std::move(outer));
  }

 private:
  /// `value` is a temporary or a constant size.
  Arg as_operand(char letter, const Arg& value) {
    if (value.kind == Arg::Kind::Temporary) return value;
    const int64_t number = value.size.constant_term();
    if (letter == 'n' && Operand::fits(number)) return value;
    const Arg constant = Arg::scalar(DType::Int64, number);
    return letter == 'v' || letter == 'b' ? constant : compute(Opcode::Move, {constant});
  }

  Arg compute(Opcode opcode, const Args& operands) {
    Instruction instruction{opcode, {{Arg::temp(function_.add_temp(false))}}, location_};
    for (const Arg& operand : operands) {
      const char letter = instruction.letter(instruction.fields.size());
      instruction.fields.push_back({operand.kind == Arg::Kind::Size ? as_operand(letter, operand) : operand});
    }
    return out_.emplace_back(std::move(instruction)).fields[0][0];
  }

  Arg value_of(const Dim& dim) {
    if (dim.is_constant()) return Arg::of(dim);
    if (const Arg* known = known_.find(dim)) return *known;
    const Atom* atom = dim.atom();
    return known_.add(dim, atom != nullptr ? value_of(*atom) : value_of_sum(dim));
  }

  Arg value_of_sum(const Dim& dim) {
    const std::span<const Term> terms = dim.terms();
    if (terms.size() == 1 && dim.constant_term() == 0) return value_of_product(terms[0]);
    Arg sum = value_of(Dim::from_terms(0, {terms[0]}));
    for (const Term& term : terms.subspan(1))
      sum = compute(Opcode::SizeAdd, {sum, value_of(Dim::from_terms(0, {term}))});
    return dim.constant_term() == 0 ? sum : compute(Opcode::SizeAdd, {sum, value_of(dim.constant_term())});
  }

  /// Through its partial products, which other sizes often share.
  Arg value_of_product(Term term) {
    Dim last = std::exchange(term.coefficient, 1);
    if (last == Dim(1)) {
      last = Dim::from_atom(term.factors.back());
      term.factors.pop_back();
    }
    return compute(Opcode::SizeMultiply, {value_of(Dim::from_terms(0, {term})), value_of(last)});
  }

  Arg value_of(const Atom& atom) {
    Args operands;
    for (const Dim& operand : atom.operands) operands.push_back(value_of(operand));
    const auto binary = [&](BinaryOp op) {
      return compute(Opcode::SizeBinary, {Arg::word(op), operands[0], operands[1]});
    };
    switch (atom.kind) {
      case AtomKind::FloorDiv: return binary(BinaryOp::FloorDiv);
      case AtomKind::FloorMod: return binary(BinaryOp::FloorMod);
      case AtomKind::Min: return binary(BinaryOp::Min);
      case AtomKind::Max: return binary(BinaryOp::Max);
      case AtomKind::Less: return binary(BinaryOp::Less);
      case AtomKind::Equal: return binary(BinaryOp::Equal);
      case AtomKind::Select: return compute(Opcode::Select, operands);
      case AtomKind::Broadcast: {
        const Arg is_one =
            compute(Opcode::SizeBinary, {Arg::word(BinaryOp::Equal), operands[0], value_of(1)});
        return compute(Opcode::Select, {is_one, operands[1], operands[0]});
      }
      case AtomKind::Symbol:
      case AtomKind::Any: break;
    }
    internal_error(fmt::format("@{} uses the size '{}' where nothing defines it", function_.name, atom.name));
  }

  DraftFunction& function_;
  Body out_;
  Location location_;
  ScopedMap<Dim, Arg, Dim::Hash> known_;
};

}  // namespace

void lower_sizes(DraftFunction& function) { SizeLowering(function).lower(function.code.body); }

}  // namespace relay::compiler::bytecode
