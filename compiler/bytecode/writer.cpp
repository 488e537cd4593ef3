#include "compiler/bytecode/writer.h"

#include "runtime/adt.h"

namespace relay::compiler::bytecode {
namespace {

/// A wider tuple is read a field at a time, so that one use does not cost its whole width.
constexpr size_t kWidestUnpackedTuple = 128;

/// The value, if it and the next one up fit an `i` operand.
std::optional<int64_t> immediate_of(const Arg& arg) {
  const std::optional<int64_t> bits = arg.known_bits();
  return bits && *bits >= INT32_MIN && *bits < INT32_MAX ? bits : std::nullopt;
}

}  // namespace

PlaceRef Place::of(Arg arg) { return std::make_shared<Place>(Place{.arg = std::move(arg)}); }

PlaceRef Place::view(Arg elements, Shape shape) {
  return std::make_shared<Place>(
      Place{.kind = Kind::View, .arg = std::move(elements), .shape = std::move(shape)});
}

PlaceRef Place::tuple(std::vector<PlaceRef> fields) {
  return std::make_shared<Place>(Place{.kind = Kind::Tuple, .fields = std::move(fields)});
}

PlaceRef Place::closure(int function, Args captures, Type result_type) {
  return std::make_shared<Place>(Place{.kind = Kind::Closure,
                                       .function = function,
                                       .captures = std::move(captures),
                                       .result_type = std::move(result_type)});
}

bool is_object_type(const Type& type) {
  const auto* tensor = type.as<TensorType>();
  return tensor == nullptr || tensor->rank() != 0;
}

Temp Writer::new_temp(bool holds_object) {
  is_object_.push_back(holds_object);
  return static_cast<Temp>(is_object_.size() - 1);
}

bool Writer::holds_object(const Arg& arg) const {
  if (arg.kind == Arg::Kind::Constant) return arg.constant.rank() != 0;
  return arg.kind == Arg::Kind::Temporary && is_object_[arg.temp()];
}

Instruction& Writer::emit(Opcode opcode, std::vector<Args> fields) {
  Instruction instruction{opcode, std::move(fields), location};
  for_each_arg(instruction, [&](char letter, Arg& arg) {
    if (arg.kind != Arg::Kind::Constant) return;
    if (letter == 'n') arg = Arg::of(Dim(arg.known_bits().value()));
    if (letter == 'r') arg = compute(Opcode::Move, {{arg}}, holds_object(arg));
  });
  return body_.emplace_back(std::move(instruction));
}

Arg Writer::compute(Opcode opcode, std::vector<Args> fields, bool gives_object) {
  Arg result = Arg::temp(new_temp(gives_object));
  fields.insert(fields.begin() + static_cast<ptrdiff_t>(info(opcode).format.find('d')), Args{result});
  emit(opcode, std::move(fields));
  return result;
}

void Writer::emit_with_message(Opcode opcode, std::vector<Args> fields, const Message& message) {
  std::string format;
  Args sizes;
  for (const Message::Piece& piece : message.pieces) {
    if (const auto* text = std::get_if<std::string>(&piece)) {
      for (const char letter : *text) format.append(letter == '{' ? 2 : 1, letter);
    } else if (const Dim& size = std::get<Dim>(piece); size.is_constant() || size.is_any()) {
      format += to_string(size);
    } else {
      format += "{}";
      sizes.push_back(Arg::of(size));
    }
  }
  fields.emplace_back();
  fields.push_back(std::move(sizes));
  emit(opcode, std::move(fields)).message = std::move(format);
}

Arg Writer::fail(const Message& message, bool gives_object) {
  emit_with_message(Opcode::Fail, {}, message);
  return compute(Opcode::Move, {{Arg::scalar(DType::Bool, 0)}}, gives_object);
}

void Writer::define(const Dim& symbol, Arg value) {
  symbols_.add(symbol, true);
  emit(Opcode::Move, {{}, {std::move(value)}}).defines = symbol;
}

Arg Writer::compare(BinaryOp op, Arg a, Arg b) {
  Arg result = compute(Opcode::Binary, {{Arg::word(op)}, {a}, {b}});
  if (op == BinaryOp::LessEqual) std::swap(a, b);
  comparisons_[result.temp()] = {.is_less = op == BinaryOp::Less || op == BinaryOp::LessEqual,
                                 .negated = op == BinaryOp::NotEqual || op == BinaryOp::LessEqual,
                                 .a = std::move(a),
                                 .b = std::move(b)};
  return result;
}

Arg Writer::negate(const Arg& condition) {
  Arg result = compute(Opcode::Unary, {{Arg::word(UnaryOp::Not)}, {condition}});
  if (const auto known = comparisons_.find(condition.temp()); known != comparisons_.end()) {
    Comparison opposite = known->second;
    opposite.negated = !opposite.negated;
    comparisons_[result.temp()] = std::move(opposite);
  } else {
    negations_.emplace(result.temp(), condition);
  }
  return result;
}

Arg Writer::branch(const Arg& condition, bool gives_object, const ArmWriter& then,
                   const ArmWriter& otherwise) {
  // The jump is to the second arm, when the condition is false.
  const Args label = {Arg::word(1)};
  if (const auto opposite = negations_.find(condition.temp()); opposite != negations_.end()) {
    emit(Opcode::JumpIf, {{opposite->second}, label});
  } else if (const auto known = comparisons_.find(condition.temp()); known == comparisons_.end()) {
    emit(Opcode::JumpUnless, {{condition}, label});
  } else {
    auto [is_less, negated, a, b] = known->second;
    std::optional<int64_t> immediate = immediate_of(b);
    if (!immediate && (immediate = immediate_of(a))) {
      a = b;
      if (is_less) {  // k < b is the opposite of b < k + 1.
        ++*immediate;
        negated = !negated;
      }
    }
    static constexpr Opcode kJumps[2][2][2] = {
        {{Opcode::JumpNotEqual, Opcode::JumpEqual}, {Opcode::JumpGreaterEqual, Opcode::JumpLess}},
        {{Opcode::JumpNotEqualImm, Opcode::JumpEqualImm},
         {Opcode::JumpGreaterEqualImm, Opcode::JumpLessImm}}};
    emit(kJumps[immediate.has_value()][is_less][negated],
         {{a}, {immediate ? Arg::word(*immediate) : b}, label});
  }
  return add_arms(2, gives_object, [&](int arm) { return arm == 0 ? then() : otherwise(); });
}

Arg Writer::switch_on(const Arg& subject, int first_tag, const std::vector<int>& targets, bool gives_object,
                      const std::function<Arg(int arm)>& write_arm) {
  Args labels;
  int count = 0;
  for (const int arm : targets) {
    labels.push_back(Arg::word(arm));
    count = std::max(count, arm + 1);
  }
  emit(Opcode::Switch, {{subject}, {Arg::word(first_tag)}, std::move(labels)});
  return add_arms(count, gives_object, write_arm);
}

Arg Writer::add_arms(int count, bool gives_object, const std::function<Arg(int arm)>& write_arm) {
  Body outer = std::exchange(body_, {});
  Instruction& branch = outer.back();
  branch.result = new_temp(gives_object);
  for (int arm = 0; arm < count; ++arm) {
    const decltype(symbols_)::Scope symbols(symbols_);
    const decltype(made_)::Scope made(made_);
    const decltype(unpacked_)::Scope unpacked(unpacked_);
    Arg value = write_arm(arm);
    emit(Opcode::Move, {{Arg::temp(branch.result)}, {std::move(value)}});
    branch.arms.push_back({std::exchange(body_, {})});
    location = branch.location;
  }
  body_ = std::move(outer);
  return Arg::temp(body_.back().result);
}

Arg Writer::materialize(const PlaceRef& place) {
  if (place->kind == Place::Kind::Operand) return place->arg;
  if (const Arg* made = made_.find(place)) return *made;
  if (place->kind == Place::Kind::View) {
    return made_.add(place, compute(Opcode::Reshape, {{place->arg}, size_args(place->shape)}, true));
  }
  if (place->kind == Place::Kind::Closure) {
    return made_.add(place,
                     compute(Opcode::MakeClosure, {{Arg::word(place->function)}, place->captures}, true));
  }
  Args fields;
  for (const PlaceRef& field : place->fields) fields.push_back(materialize(field));
  return made_.add(place, compute(Opcode::Construct, {{Arg::word(kTupleTag)}, std::move(fields)}, true));
}

std::vector<PlaceRef> Writer::unpack(const PlaceRef& place, std::span<const Type> types, int tag) {
  if (place->kind == Place::Kind::Tuple) return place->fields;
  const int64_t key = (int64_t{place->arg.temp()} << 32) | tag;
  if (const auto* known = unpacked_.find(key)) return *known;
  Args temps;
  std::vector<PlaceRef> fields;
  for (const Type& type : types) {
    fields.push_back(Place::of(temps.emplace_back(Arg::temp(new_temp(is_object_type(type))))));
  }
  emit(Opcode::Unpack, {{place->arg}, std::move(temps)});
  return unpacked_.add(key, std::move(fields));
}

PlaceRef Writer::project(const PlaceRef& place, std::span<const Type> types, int index) {
  if (place->kind == Place::Kind::Tuple) return place->fields[index];
  if (types.size() <= kWidestUnpackedTuple) return unpack(place, types)[index];
  return Place::of(compute(Opcode::Field, {{place->arg}, {Arg::word(index)}}, is_object_type(types[index])));
}

DraftFunction Writer::finish(std::span<const Temp> inputs, const Arg& result,
                             const std::unordered_map<Temp, std::string>& names) && {
  emit(Opcode::Return, {{result}});
  DraftFunction function{.inputs = static_cast<int>(inputs.size()), .code = {std::move(body_)}};
  std::unordered_map<Temp, Temp> numbers;
  const auto renumber = [&](Temp temp) {
    const auto [entry, is_new] = numbers.try_emplace(temp);
    if (!is_new) return entry->second;
    entry->second = function.add_temp(is_object_[temp]);
    if (const auto name = names.find(temp); name != names.end())
      function.names.emplace(entry->second, name->second);
    return entry->second;
  };
  for (const Temp input : inputs) renumber(input);
  for (Instruction& outermost : function.code.body) {
    for_each_nested(outermost, [&](Instruction& instruction) {
      if (instruction.result != kNoTemp) instruction.result = renumber(instruction.result);
      for_each_arg(instruction, [&](char /*letter*/, Arg& arg) {
        if (arg.temp() != kNoTemp) arg.number = renumber(arg.temp());
      });
    });
  }
  return function;
}

}  // namespace relay::compiler::bytecode
