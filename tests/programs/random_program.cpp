#include "tests/programs/random_program.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tests/programs/program_writer.h"
#include "vm/random_key.h"

namespace relay::compiler {
namespace {

constexpr int kMaxDepth = 4;

void append(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

std::string as_tuple(const std::string& items, size_t count) {
  return fmt::format("({}{})", items, count == 1 ? "," : "");
}

}  // namespace

TestProgram random_program(ProgramStyle style, uint64_t seed) { return ProgramWriter(style, seed).write(); }

ProgramWriter::ProgramWriter(ProgramStyle style, uint64_t seed)
    : style_(style), seed_(random_key(seed, static_cast<uint64_t>(style))) {
  if (one_in(4)) dtype_ = one_in(4) ? DType::Float64 : DType::Int32;
  hiding_ = one_in(3) ? 0 : between(2, 6);
  if (style == ProgramStyle::Control) dtype_ = DType::Int32;
  budget_ = style == ProgramStyle::Tensors ? 0 : between(3, style == ProgramStyle::Control ? 24 : 8);
}

TestProgram ProgramWriter::write() && {
  for (int i = 0; i < 2; ++i) {
    scope_.push_back(declare({Kind::Int}));
    append(main_parameters_, scope_.back().name + ": int32");
    NDArray number = NDArray::empty(DType::Int32, {});
    *number.data_as<int32_t>() = static_cast<int32_t>(between(-3, 9));
    program_.inputs.push_back({scope_.back().name.substr(1), number});
  }
  scope_.push_back(input(random_shape(), false));
  std::string results;
  const int64_t count = style_ == ProgramStyle::Control ? 4 : 2;
  for (int64_t i = 0; i < count; ++i) {
    statement();
    append(results, style_ != ProgramStyle::Tensors ? value(random_type(2, false)) : chain().name);
  }
  program_.text += fmt::format("def @main({}) {{\n{}  ({})\n}}\n", main_parameters_, lines_, results);
  return std::move(program_);
}

int64_t ProgramWriter::below(int64_t count) {
  return static_cast<int64_t>(random_key(seed_, draws_++) % static_cast<uint64_t>(count));
}

const char* ProgramWriter::one_of(std::initializer_list<const char*> choices) {
  return choices.begin()[below(std::ssize(choices))];
}

ProgramWriter::Variable ProgramWriter::declare(Type type) {
  return {fmt::format("%v{}", names_++), std::move(type)};
}

ProgramWriter::Variable ProgramWriter::let(Type type, const std::string& expression, double bound) {
  Variable variable = declare(std::move(type));
  variable.bound = bound;
  // An empty list does not tell its type, nor a content the sizes that its reference may hold.
  const bool is_annotated =
      (variable.type.kind >= Kind::List && variable.type.kind <= Kind::Ref) || one_in(12);
  const std::string declared = is_annotated ? ": " + annotation(variable.type) : "";
  lines_ += fmt::format("{:{}}let {}{} = {};\n", "", 2 * depth_ + 2, variable.name, declared, expression);
  return scope_.emplace_back(variable);
}

std::string ProgramWriter::annotation(const Type& type) {
  std::string parts;
  // Two references' types fit only if they are the same, so theirs hide the same sizes every time.
  const int64_t hiding = std::exchange(hiding_, type.kind == Kind::Ref ? hiding_ % 2 : hiding_);
  for (const int64_t size : type.shape)
    append(parts, hiding_ > 0 && one_in(hiding_) ? "?" : std::to_string(size));
  for (size_t i = 0; i + (type.kind == Kind::Function ? 1 : 0) < type.parts.size(); ++i)
    append(parts, annotation(type.parts[i]));
  hiding_ = hiding;
  switch (type.kind) {
    case Kind::Int: return "int32";
    case Kind::Bool: return "bool";
    case Kind::Tensor: return fmt::format("Tensor[({}), {}]", parts, to_string(dtype_));
    case Kind::Tuple: return as_tuple(parts, type.parts.size());
    case Kind::List: return fmt::format("List[{}]", parts);
    case Kind::Option: return fmt::format("Option[{}]", parts);
    case Kind::Tree: return fmt::format("Tree[{}]", parts);
    case Kind::Ref: return fmt::format("ref({})", parts);
    default: return fmt::format("fn({}) -> {}", parts, annotation(type.parts.back()));
  }
}

std::string ProgramWriter::parameter_list(const Variables& parameters) {
  std::string list;
  for (const Variable& parameter : parameters) {
    std::string type = annotation(parameter.type);
    if (one_in(8)) {
      const std::string alias = fmt::format("T{}", names_++);
      program_.text += fmt::format("type {} = {}\n", alias, std::exchange(type, alias));
    }
    append(list, parameter.name + ": " + type);
  }
  return list;
}

std::string ProgramWriter::block(const Variables& added, const std::function<std::string()>& result) {
  std::string outer = std::exchange(lines_, {});
  const size_t visible = scope_.size();
  scope_.insert(scope_.end(), added.begin(), added.end());
  ++depth_;
  if (one_in(2)) statement();
  const std::string last = result();
  --depth_;
  scope_.resize(visible);
  return fmt::format("{{\n{}{:{}}{}\n{:{}}}}", std::exchange(lines_, std::move(outer)), "", 2 * depth_ + 4,
                     last, "", 2 * depth_ + 2);
}

std::string ProgramWriter::block_of(const Type& type, const Variables& added) {
  return block(added, [&] { return value(type); });
}

/// Writes a global function, and gives its name.
std::string ProgramWriter::define(const std::string& name, const Variables& parameters, const Type& result,
                                  const std::function<std::string()>& body) {
  Variables outer = std::exchange(scope_, {});
  const bool was_in_main = std::exchange(is_in_main_, false);
  const std::string list = parameter_list(parameters);
  const std::string text = block(parameters, body);
  program_.text += fmt::format("def {}({}) -> {} {}\n", name, list, annotation(result), text);
  is_in_main_ = was_in_main;
  scope_ = std::move(outer);
  return name;
}

/// Recent variables are likelier, which makes for long chains.
std::optional<ProgramWriter::Variable> ProgramWriter::find(const std::function<bool(const Type&)>& fits) {
  std::optional<Variable> found;
  for (const Variables* variables : {&globals_, &scope_}) {
    for (const Variable& variable : *variables) {
      if (fits(variable.type) && (!found || one_in(2))) found = variable;
    }
  }
  return found;
}

/// No reference holds code, since a closure could then call itself without end.
ProgramWriter::Type ProgramWriter::random_type(int depth, bool may_hold_code) {
  if (const auto known = find([](const Type& type) { return type.kind == Kind::Tensor; }); known && one_in(3))
    return known->type;
  const auto kind = static_cast<Kind>(below(depth == 0 || one_in(3) ? 3 : may_hold_code ? 9 : 7));
  Type type = {kind};
  if (kind == Kind::Tensor) type.shape = random_shape();
  if (kind <= Kind::Tensor) return type;
  const int64_t count = kind == Kind::Tuple || kind == Kind::Function ? between(1, 3) : 1;
  for (int64_t i = 0; i < count; ++i)
    type.parts.push_back(random_type(depth - 1, may_hold_code && kind != Kind::Ref));
  return type;
}

void ProgramWriter::statement() {
  if (const auto shown = find([](const Type& type) { return type.kind != Kind::Function; });
      shown && one_in(6))
    lines_ += fmt::format("print(\"{}\", {});\n", names_++, shown->name);
  const auto reference = find([](const Type& type) { return type.kind == Kind::Ref; });
  if (reference && one_in(2)) {
    const Type& held = reference->type.parts[0];
    const std::string content = !held.shape.empty() && one_in(2)
                                    ? update_of(fmt::format("ref_read({})", reference->name), held.shape)
                                    : value(held);
    let({Kind::Tuple}, fmt::format("ref_write({}, {})", reference->name, content));
  } else if (budget_ > 0 && depth_ < kMaxDepth) {
    --budget_;
    value(one_in(3) ? Type{Kind::Ref, {}, {random_type(1, false)}} : random_type(2, true));
  } else if (depth_ == 0 && style_ == ProgramStyle::Tensors) {
    chain();
  }
}

/// The name of a variable of the type.
std::string ProgramWriter::value(const Type& type) {
  const auto gives_it = [&](const Type& other) {
    return (other.kind == Kind::Function || other.kind == Kind::Ref || other.kind == Kind::Tuple) &&
           !other.parts.empty() && other.parts.back() == type;
  };
  if (const auto holder = find(gives_it);
      holder && (holder->type.kind != Kind::Function || budget_ > -8) && one_in(2)) {
    const std::vector<Type>& parts = holder->type.parts;
    if (holder->type.kind == Kind::Ref) return let(type, fmt::format("ref_read({})", holder->name)).name;
    if (holder->type.kind == Kind::Tuple)
      return let(type, fmt::format("{}.{}", holder->name, parts.size() - 1)).name;
    --budget_;
    return let(type, fmt::format("{}({})", holder->name, values({parts.begin(), parts.end() - 1}, true)))
        .name;
  }
  if (budget_ > 0 && depth_ < kMaxDepth && !one_in(3)) {
    --budget_;
    static constexpr std::array kForms = {&ProgramWriter::branch,    &ProgramWriter::match,
                                          &ProgramWriter::recursion, &ProgramWriter::global_call,
                                          &ProgramWriter::fold,      &ProgramWriter::looked_up,
                                          &ProgramWriter::unpacked};
    return let(type, (this->*kForms[below(kForms.size())])(type)).name;
  }
  if (type.kind == Kind::Tensor)
    return small(one_in(2) ? tensor_of(type.shape) : fitted(chain(), type.shape)).name;
  if (const auto known = find([&](const Type& other) { return other == type; }); known && one_in(2))
    return known->name;
  return let(type, fresh_value(type)).name;
}

std::string ProgramWriter::values(const std::vector<Type>& types, bool may_spread) {
  std::string list;
  for (const Type& type : types) append(list, value(type));
  const auto is_code = [](const Type& type) { return type.kind == Kind::Function; };
  return may_spread && std::ranges::none_of(types, is_code) && one_in(3)
             ? "..." + as_tuple(list, types.size())
             : list;
}

std::string ProgramWriter::fresh_value(const Type& type) {
  switch (type.kind) {
    case Kind::Int: return integer();
    case Kind::Bool: return condition();
    case Kind::Tuple: return as_tuple(values(type.parts, true), type.parts.size());
    case Kind::List: return list(type);
    case Kind::Option: return one_in(3) ? "None" : fmt::format("Some({})", values(type.parts));
    case Kind::Tree: {
      const std::string label = values(type.parts);
      return fmt::format("Rose({}, {})", label, --budget_ > 0 ? value({Kind::List, {}, {type}}) : "Nil");
    }
    case Kind::Ref: return fmt::format("ref({})", values(type.parts));
    default: return closure(type);
  }
}

std::string ProgramWriter::integer() {
  const auto operand = [&] {
    const auto known = find([](const Type& type) { return type.kind == Kind::Int; });
    return known && !one_in(3) ? known->name : std::to_string(below(7));
  };
  const std::string a = operand();
  const std::string b = operand();
  const auto sequence =
      find([](const Type& type) { return type.kind == Kind::List || type.kind == Kind::Tree; });
  switch (below(8)) {
    case 0: return a;
    case 4: {
      const std::string name = fmt::format("@c{}", names_++);
      const int64_t first = below(7);
      program_.text += fmt::format("const {} = [{}, {}];\n", name, first, below(7));
      return fmt::format("cast(sum(cast({}, dtype=\"int64\") * {}) - 1, dtype=\"int32\")", a, name);
    }
    case 1:
      return fmt::format("{}({}, bitwise_or({}, 1))", one_of({"divide", "mod", "floor_divide", "floor_mod"}),
                         a, b);
    case 2: return fmt::format("ndarray_size({}, dtype=\"int32\")", any_tensor().name);
    case 3:
      if (sequence)
        return fmt::format("{}({})", sequence->type.kind == Kind::List ? "@length" : "@size", sequence->name);
      [[fallthrough]];
    default:
      return fmt::format("{}({}, {})",
                         one_of({"add", "add", "subtract", "multiply", "bitwise_xor", "maximum", "minimum"}),
                         a, b);
  }
}

std::string ProgramWriter::condition() {
  if (one_in(8)) return one_of({"True", "False"});
  if (one_in(4)) {
    const std::string left = condition();
    const std::string join = one_of({"&&", "||", "&& !", "|| !"});
    return fmt::format("({}) {}({{ print(\"right\", {}); {} }})", left, join, below(9), condition());
  }
  const std::string a = integer();
  const std::string comparison = one_of({"<", "<=", ">", ">=", "==", "!="});
  return fmt::format("{} {} {}", a, comparison, integer());
}

std::string ProgramWriter::trip_count() {
  return one_in(2) ? std::to_string(below(4)) : fmt::format("bitwise_and({}, 3)", integer());
}

std::string ProgramWriter::closure(const Type& type) {
  const Type& result = type.parts.back();
  if (type.parts.size() == 2 && budget_ > 0 && one_in(4)) {
    --budget_;
    if (type.parts[0] == result && one_in(2)) {
      const std::string step = value(type);
      return fmt::format("@iterate({}, {})", step, trip_count());
    }
    const Type between = random_type(1, true);
    return fmt::format("@compose({})", values({{Kind::Function, {}, {between, result}},
                                               {Kind::Function, {}, {type.parts[0], between}}}));
  }
  Variables parameters;
  for (size_t i = 0; i + 1 < type.parts.size(); ++i) parameters.push_back(declare(type.parts[i]));
  const std::string list = parameter_list(parameters);
  const std::string declared = annotation(result);
  return fmt::format("fn({}) -> {} {}", list, declared, block_of(result, parameters));
}

std::string ProgramWriter::list(const Type& type) {
  const Type& element = type.parts[0];
  if (budget_ > 0 && one_in(2)) {
    --budget_;
    const Type other = random_type(1, true);
    switch (below(5)) {
      case 0: return fmt::format("@rev({})", value(type));
      case 1: return fmt::format("@concat({})", values({type, type}));
      case 2:
        return fmt::format("@filter({})", values({{Kind::Function, {}, {element, {Kind::Bool}}}, type}));
      case 3: return fmt::format("Cons({})", values({element, type}));
      default:
        return fmt::format("@map({})",
                           values({{Kind::Function, {}, {other, element}}, {Kind::List, {}, {other}}}));
    }
  }
  std::string text = "Nil";
  for (int64_t left = below(4); left > 0; --left) text = fmt::format("Cons({}, {})", value(element), text);
  return text;
}

std::string ProgramWriter::branch(const Type& type) {
  if (one_in(12)) {
    const std::string key = let({Kind::Int}, fmt::format("bitwise_and({} * 13, 127)", integer())).name;
    const std::array arms = {value(type), value(type), value(type)};
    std::string chain;
    for (int64_t arm = 0, count = between(60, 90); arm < count; ++arm)
      chain += fmt::format("if ({} <= {}) {{ {} }} else ", key, arm, arms[below(arms.size())]);
    return chain + block_of(type);
  }
  const std::string test = value({Kind::Bool});
  const std::string then = block_of(type);
  return fmt::format("if ({}) {} else {}", test, then, block_of(type));
}

std::string ProgramWriter::match(const Type& type) {
  const auto known = find([](const Type& other) {
    return other.kind >= Kind::Tuple && other.kind <= Kind::Tree && !other.parts.empty();
  });
  const Type subject =
      known ? known->type : Type{one_in(2) ? Kind::List : Kind::Option, {}, {random_type(1, true)}};
  std::string text = fmt::format("match ({}) {{ ", value(subject));
  for (int64_t left = between(1, 2); left >= 0; --left) {
    Variables bound;
    text += pattern(subject, left == 0 ? 0 : static_cast<int>(between(1, 3)), bound) + " => ";
    text += block_of(type, bound) + ", ";
  }
  return text + "}";
}

std::string ProgramWriter::pattern(const Type& type, int depth, Variables& bound) {
  if (depth == 0 || type.kind < Kind::Tuple || type.kind > Kind::Tree || type.parts.empty()) {
    return one_in(4) ? "_" : bound.emplace_back(declare(type)).name;
  }
  if (type.kind == Kind::List && one_in(4)) return "Nil";
  if (type.kind == Kind::Option && one_in(4)) return "None";
  std::vector<Type> parts = type.parts;
  if (type.kind == Kind::List) parts.push_back(type);
  if (type.kind == Kind::Tree) parts.push_back({Kind::List, {}, {type}});
  std::string fields;
  for (const Type& part : parts) append(fields, pattern(part, depth - 1, bound));
  if (type.kind == Kind::Tuple) return as_tuple(fields, parts.size());
  return fmt::format("{}({})",
                     type.kind == Kind::List   ? "Cons"
                     : type.kind == Kind::Tree ? "Rose"
                                               : "Some",
                     fields);
}

/// A countdown with a state, and with arguments that are passed on, replaced or swapped: a closure, a global
/// function or two, calling in tail position or not.
std::string ProgramWriter::recursion(const Type& type) {
  std::vector<Type> types = {type};
  for (int64_t left = below(4); left > 0; --left)
    types.push_back(one_in(3) ? types.back() : random_type(1, true));
  const auto declare_all = [&] {
    Variables parameters = {declare({Kind::Int})};
    for (const Type& one : types) parameters.push_back(declare(one));
    return parameters;
  };
  const auto turn = [&](const Variables& parameters, const std::string& callee) {
    const std::string again = block({}, [&] {
      std::vector<std::string> next = {value(type)};
      for (size_t i = 1; i < types.size(); ++i) {
        next.push_back(one_in(4) ? value(types[i]) : parameters[i + 1].name);
        if (types[i] == types[i - 1] && one_in(2)) std::swap(next[i], next[i - 1]);
      }
      std::string arguments = parameters[0].name + " - 1";
      for (const std::string& name : next) append(arguments, name);
      const std::string result = let(type, fmt::format("{}({})", callee, arguments)).name;
      return one_in(3) ? value(type) : result;
    });
    return fmt::format("if ({} > 0) {} else {{ {} }}", parameters[0].name, again, parameters[1].name);
  };

  const Variables parameters = declare_all();
  const int number = names_++;
  const std::string name = fmt::format("{}loop{}", one_of({"%", "@"}), number);
  if (name[0] == '%') {
    const std::string list = parameter_list(parameters);
    const std::string body = block(parameters, [&] { return turn(parameters, name); });
    lines_ += fmt::format("{:{}}let {} = fn({}) -> {} {};\n", "", 2 * depth_ + 2, name, list,
                          annotation(type), body);
  } else {
    const std::string partner = one_in(3) ? name + "_partner" : name;
    const Variables others = declare_all();
    define(name, parameters, type, [&] { return turn(parameters, partner); });
    if (partner != name) define(partner, others, type, [&] { return turn(others, name); });
  }
  const std::string count = trip_count();
  return fmt::format("{}({}, {})", name, count, values(types, true));
}

std::string ProgramWriter::global_call(const Type& type) {
  std::vector<Type> types;
  Variables parameters;
  for (int64_t left = below(4); left > 0; --left)
    parameters.push_back(declare(types.emplace_back(random_type(2, true))));
  const std::string name = fmt::format("@f{}", names_++);
  define(name, parameters, type, [&] { return value(type); });
  globals_.push_back({name, {Kind::Function, {}, types}});
  globals_.back().type.parts.push_back(type);
  return fmt::format("{}({})", name, values(types, true));
}

std::string ProgramWriter::fold(const Type& type) {
  const Type element = random_type(1, true);
  const Type sequence = {Kind::List, {}, {element}};
  if (one_in(2))
    return fmt::format("@foldl({})", values({{Kind::Function, {}, {type, element, type}}, type, sequence}));
  return fmt::format("@foldr({})", values({{Kind::Function, {}, {element, type, type}}, type, sequence}));
}

std::string ProgramWriter::unpacked(const Type& type) {
  const std::string tuple = value({Kind::Tuple, {}, {random_type(1, true), type, {Kind::Int}}});
  const std::string name = fmt::format("%part{}", names_++);
  const bool has_rest = one_in(2);
  lines_ += fmt::format("let (_, {}) = {};\n", has_rest ? "..." + name : name + ", _", tuple);
  return has_rest ? fmt::format("map_tuple(@id, {}).0", name) : name;
}

/// An element of one of three versions of a list. The lists are long, so other code is not told of them.
std::string ProgramWriter::looked_up(const Type& type) {
  const std::array elements = {value(type), value(type), value(type)};
  const std::array places = {fmt::format("bitwise_and({} * 7, 63)", integer()), std::to_string(below(64))};
  const std::string name = fmt::format("%list{}_", names_++);
  lines_ += fmt::format("let {}0 = @iterate(fn(%rest) {{ Cons({}, %rest) }}, 70)(Nil);\n", name, elements[0]);
  for (const int version : {1, 2}) {
    const std::string earlier = fmt::format("{}({}{})", one_of({"@id", "@id", "@tl"}), name, below(version));
    lines_ += fmt::format("let {}{} = @update({}, {}, {});\n", name, version, earlier, places[below(2)],
                          elements[version]);
  }
  const int64_t version = below(3);
  return fmt::format("@nth({}{}, {})", name, version, places[below(2)]);
}

}  // namespace relay::compiler
