#include "compiler/text/print.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/support/overloaded.h"
#include "compiler/text/literal.h"
#include "compiler/text/metadata.h"
#include "compiler/text/print_names.h"
#include "compiler/text/tensor_literal.h"
#include "compiler/tir/kernel.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

using namespace text;
using Strings = std::vector<std::string>;

template <typename Items, typename Format>
Strings each(const Items& items, const Format& format) {
  Strings texts;
  for (const auto& item : items) texts.push_back(format(item));
  return texts;
}

std::string call_text(std::string_view callee, const Strings& args) {
  return fmt::format("{}({})", callee, comma_separated(args));
}

std::string tuple_text(const Strings& fields) {
  return fmt::format("({}{})", comma_separated(fields), fields.size() == 1 ? "," : "");
}

std::string type_parameters_text(const Strings& names) {
  return names.empty() ? "" : "[" + comma_separated(names) + "]";
}

/// What the functions of a module share.
struct ModuleText {
  const Module& module;
  std::unordered_map<std::string_view, int> constructor_counts;
  std::vector<NDArray> constants;
  std::unordered_map<const void*, size_t> constant_places;
  /// The kernels that the compiler made, which have no source.
  std::vector<const Kernel*> generated;
  std::unordered_map<const Kernel*, std::string> generated_names;
  UniqueNames kernel_names;

  std::string constructor(ConstructorId id) const {
    const std::string& name = module.constructor(id).name;
    return constructor_counts.at(name) > 1 ? module.types[id.type].name + "." + name : name;
  }

  std::string constant(const NDArray& tensor) {
    const auto [place, is_new] = constant_places.emplace(tensor.get(), constants.size());
    if (is_new) constants.push_back(tensor);
    return fmt::format("meta[relay.Constant][{}]", place->second);
  }

  std::string kernel(const Kernel& called) {
    if (!called.source.empty()) return spell('@', called.name);
    std::string& name = generated_names[&called];
    if (name.empty()) {
      name = spell('@', kernel_names.take(called.name));
      generated.push_back(&called);
    }
    return name;
  }
};

/// Writes every binding as a `let`, which keeps its place and its order when it is read back.
class FunctionPrinter {
 public:
  FunctionPrinter(ModuleText& shared, const Function& function, std::string& out)
      : shared_(shared),
        function_(function),
        out_(out),
        names_(function),
        literals_(function.values.size()),
        annotations_(function.values.size()) {}

  void print() {
    Strings attributes;
    if (!function_.exported) attributes.emplace_back("exported=False");
    if (function_.is_step) attributes.emplace_back("stream_step=True");
    if (!function_.output_names.empty()) {
      attributes.push_back("output_names=[" + comma_separated(function_.output_names, quote) + "]");
    }
    out_ += "def " + spell('@', function_.name);
    definition(function_, attributes);
    out_ += '\n';
  }

 private:
  SymbolNamer namer() {
    return [this](const Dim& symbol) { return names_.size(symbol); };
  }
  std::string text_of(const Dim& dim) { return to_string(dim, namer()); }
  std::string text_of(const Type& type) { return to_string(type, namer()); }
  std::string text_of(Value value) {
    return literals_[value.id].empty() ? names_.value(value) : literals_[value.id];
  }
  Strings text_of(const std::vector<Value>& values) {
    return each(values, [&](Value value) { return text_of(value); });
  }

  std::string text_of(const Attr& attr) {
    return std::visit(
        Overloaded{[](std::monostate) -> std::string { return "None"; },
                   [](bool flag) -> std::string { return flag ? "True" : "False"; },
                   [&](const Dim& dim) { return text_of(dim); },
                   [](double number) { return fmt::format("{}f", number); },
                   [](const std::string& words) { return quote(words); },
                   [&](const Attr::List& items) {
                     return "[" + comma_separated(items, [&](const Attr& item) { return text_of(item); }) +
                            "]";
                   }},
        attr.value);
  }

  Strings text_of(const Message& message) {
    return each(message.pieces, [&](const Message::Piece& piece) {
      const Dim* dim = std::get_if<Dim>(&piece);
      return dim ? text_of(*dim) : quote(std::get<std::string>(piece));
    });
  }

  std::string text_of(const Pattern& pattern) {
    if (pattern.kind == Pattern::Kind::Wildcard) return "_";
    if (pattern.kind == Pattern::Kind::Variable) return names_.value(pattern.variable);
    const Strings fields = each(pattern.fields, [&](const Pattern& field) { return text_of(field); });
    return pattern.kind == Pattern::Kind::Tuple ? tuple_text(fields)
                                                : construction(pattern.constructor, fields);
  }

  std::string construction(ConstructorId constructor, const Strings& fields) const {
    const std::string name = shared_.constructor(constructor);
    return fields.empty() ? name : call_text(name, fields);
  }

  std::string declaration(Value value, const Type& annotation) {
    annotations_[value.id] = annotation;
    const std::string name = names_.value(value);
    return annotation ? name + ": " + text_of(annotation) : name;
  }

  void start_line() { out_.append("\n").append(2 * depth_, ' '); }

  /// A Function or a Lambda, from its type parameters on.
  template <typename Definition>
  void definition(const Definition& function, const Strings& attributes = {}) {
    Strings head =
        each(function.parameters, [&](const Parameter& p) { return declaration(p.value, p.type); });
    head.insert(head.end(), attributes.begin(), attributes.end());
    out_ += call_text(type_parameters_text(function.type_parameters), head);
    out_ += function.result_type ? " -> " + text_of(function.result_type) + " " : " ";
    block(function.body);
  }

  void block(const Block& body) {
    out_ += '{';
    ++depth_;
    for (const Binding& binding : body.bindings) statement(binding);
    start_line();
    out_ += text_of(body.result);
    --depth_;
    start_line();
    out_ += '}';
  }

  /// Whether the annotation just printed has defined the size already.
  bool is_implied(const Binding& binding) const {
    const auto* length = binding.as<node::AxisLength>();
    const auto* shown = length ? annotations_[binding.args[0].id].as<TensorType>() : nullptr;
    return shown && length->axis >= 0 && length->axis < shown->rank() &&
           shown->shape[length->axis] == length->symbol;
  }

  /// Deals with the shorthands that are no `let` of one variable.
  bool is_written_apart(const node::Shorthand& shorthand, const Binding& binding) {
    using enum node::Shorthand::Kind;
    if (shorthand.kind == Spread) {
      literals_[binding.result.id] = "..." + text_of(binding.args[0]);
      return true;
    }
    if (shorthand.kind != Unpack && shorthand.kind != UnpackWithRest) return false;
    Strings fields(shorthand.count, "_");
    if (shorthand.kind == UnpackWithRest) fields.push_back("..." + names_.value(binding.result));
    start_line();
    out_ += fmt::format("let {} = {};", tuple_text(fields), text_of(binding.args[0]));
    return true;
  }

  void statement(const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) {
      const bool has_spelling = constant->literal && constant->value.rank() == 0;
      literals_[binding.result.id] =
          has_spelling ? constant->literal->spelling : format_literal(constant->value).value_or("");
      if (!literals_[binding.result.id].empty()) return;
    }
    if (const auto* shorthand = binding.as<node::Shorthand>();
        shorthand && is_written_apart(*shorthand, binding))
      return;
    if (is_implied(binding)) return;
    start_line();
    if (binding.result) {
      const Type annotation = binding.as<node::Lambda>() ? Type() : function_.type_of(binding.result);
      out_ += "let " + declaration(binding.result, annotation) + " = ";
    }
    std::visit([&](const auto& node) { write(node, binding); }, binding.node);
    out_ += ';';
  }

  void write_call(std::string_view callee, const Binding& binding) {
    out_ += call_text(callee, text_of(binding.args));
  }

  void write(const node::Constant& constant, const Binding&) {
    const auto literal =
        constant.literal ? constant.literal->spelling : format_tensor_literal(constant.value);
    out_ += literal ? *literal : shared_.constant(constant.value);
  }

  void write(const node::Print& print, const Binding& binding) {
    out_ += call_text("print", {quote(print.label), text_of(binding.args[0])});
  }

  void write(const node::Shorthand& shorthand, const Binding& binding) {
    using enum node::Shorthand::Kind;
    if (shorthand.kind == MapTuple) return write_call("map_tuple", binding);
    if (shorthand.kind == NamedOutput) {
      out_ += fmt::format("({}).{}", text_of(binding.args[0]), quote(shorthand.name));
      return;
    }
    out_ += text_of(binding.args[0]) + (shorthand.kind == And ? " && " : " || ");
    block(shorthand.right);
  }

  void write(const node::Tuple&, const Binding& binding) { out_ += tuple_text(text_of(binding.args)); }
  void write(const node::Alias&, const Binding& binding) { out_ += text_of(binding.args[0]); }
  void write(const node::RefNew&, const Binding& binding) { write_call("ref", binding); }
  void write(const node::RefRead&, const Binding& binding) { write_call("ref_read", binding); }
  void write(const node::RefWrite&, const Binding& binding) { write_call("ref_write", binding); }
  void write(const node::Stream&, const Binding& binding) { write_call("stream", binding); }
  void write(const node::StreamControls&, const Binding& binding) { write_call("stream_controls", binding); }
  void write(const node::RandomKey&, const Binding& binding) { write_call("random_key", binding); }
  void write(const node::Fail& failure, const Binding&) {
    out_ += call_text("fail", text_of(failure.message));
  }

  void write(const node::Project& project, const Binding& binding) {
    const std::string& literal = literals_[binding.args[0].id];
    out_ += literal.empty() ? names_.field(binding.args[0], project.index)
                            : fmt::format("({}).{}", literal, project.index);
  }

  void write(const node::OpCall& call, const Binding& binding) {
    Strings args = text_of(binding.args);
    for (const auto& [name, value] : call.attrs.entries()) {
      const Attr* usual = call.op->defaults.find(name);
      if (usual && *usual == value && std::ranges::count(call.op->required, name) == 0) continue;
      args.push_back(name + "=" + text_of(value));
    }
    out_ += call_text(call.op->name, args);
  }

  void write(const node::Construct& construct, const Binding& binding) {
    out_ += construction(construct.constructor, text_of(binding.args));
  }

  void write(const node::Match& match, const Binding& binding) {
    out_ += fmt::format("match{} ({}) {{", match.complete ? "" : "?", text_of(binding.args[0]));
    ++depth_;
    for (const Clause& clause : match.clauses) {
      start_line();
      out_ += text_of(clause.pattern) + " => ";
      block(clause.body);
      out_ += ',';
    }
    --depth_;
    start_line();
    out_ += '}';
  }

  void write(const node::If& branch, const Binding& binding) {
    out_ += "if (" + text_of(binding.args[0]) + ") ";
    block(branch.then);
    out_ += " else ";
    block(branch.otherwise);
  }

  void write(const node::FunctionRef& reference, const Binding&) {
    out_ += spell('@', shared_.module.functions[reference.function].name);
  }

  void write(const node::Call& call, const Binding& binding) {
    write_call(spell('@', shared_.module.functions[call.function].name), binding);
  }

  void write(const node::Apply&, const Binding& binding) {
    const Strings args = text_of(binding.args);
    out_ += call_text(args[0], {args.begin() + 1, args.end()});
  }

  void write(const node::Lambda& lambda, const Binding&) {
    out_ += "fn";
    definition(lambda);
  }

  void write(const node::CallTir& call, const Binding& binding) {
    const Kernel& kernel = *call.kernel;
    Strings args = {shared_.kernel(kernel), tuple_text(text_of(binding.args))};
    if (call.out_type) args.push_back(text_of(call.out_type));
    for (size_t i = 0; i < call.sizes.size(); ++i) {
      if (call.sizes[i].is_any()) continue;
      args.push_back((kernel.source.empty() ? "" : kernel.sizes[i].atom()->name + "=") +
                     text_of(call.sizes[i]));
    }
    out_ += call_text("call_tir", args);
  }

  void write(const node::AxisLength& length, const Binding& binding) {
    out_ += fmt::format("dim {} = axis_length({}, {})", text_of(length.symbol), text_of(binding.args[0]),
                        length.axis);
  }

  void write(const node::ScalarValue& scalar, const Binding& binding) {
    out_ += "dim " + text_of(scalar.symbol) + " = ";
    write_call(provably(scalar.symbol >= 0) ? "size_from" : "integer_from", binding);
  }

  void write(const node::Check& check, const Binding&) {
    const std::string condition = text_of(check.requirement.condition);
    out_ += fmt::format("check({}, {})", condition, comma_separated(text_of(check.requirement.message)));
  }

  ModuleText& shared_;
  const Function& function_;
  std::string& out_;
  FunctionNames names_;
  /// By value: the text that stands for a scalar constant at each use, and the type printed beside a name.
  Strings literals_;
  std::vector<Type> annotations_;
  size_t depth_ = 0;
};

void append_weights(std::string& text, std::span<const NDArray> constants, const ListedWeights& weights) {
  constexpr size_t kAlwaysInTextBytes = size_t{64} << 10;
  size_t bytes = 0;
  for (const NDArray& constant : constants) bytes += constant.bytes();
  if (weights.place == ListedWeights::Place::InText || bytes <= kAlwaysInTextBytes)
    return append_metadata(text, constants);
  if (weights.place == ListedWeights::Place::SideFile)
    return append_metadata_file(text, constants, weights.side_file);
  text += fmt::format("// {} bytes of weights are left out.\n", bytes);
}

std::string type_definition_text(const TypeDefinition& type) {
  const std::string head = "type " + type.name + type_parameters_text(type.type_parameters);
  if (type.is_extern) return "extern " + head + "\n";
  std::string text = head + " {\n";
  for (const auto& [name, fields] : type.constructors) {
    const Strings types = each(fields, [](const Type& field) { return to_string(field); });
    text += "  " + (types.empty() ? name : call_text(name, types)) + ",\n";
  }
  return text + "}\n";
}

}  // namespace

std::string print_module(const Module& module, const ListedWeights& weights,
                         const std::function<std::string(const Kernel&)>& describe_kernel) {
  ModuleText shared{module};
  std::string out = "#[version = \"0.0.5\"]\n";
  for (const TypeDefinition& type : module.types) {
    for (const auto& constructor : type.constructors) ++shared.constructor_counts[constructor.name];
    out += "\n" + type_definition_text(type);
  }
  for (const auto& kernel : module.kernels) {
    out += "\nkernel " + spell('@', shared.kernel_names.take(kernel->name)) + kernel->source + "\n";
  }
  for (const Function& function : module.functions) {
    out += '\n';
    FunctionPrinter(shared, function, out).print();
  }
  for (const Kernel* kernel : shared.generated) {
    const std::string description = describe_kernel ? describe_kernel(*kernel) : describe(*kernel);
    out += fmt::format("\ngenerated kernel {}:\n{}{}", shared.kernel(*kernel), description,
                       description.ends_with('\n') ? "" : "\n");
  }
  if (shared.generated.empty() && !shared.constants.empty())
    append_weights(out += '\n', shared.constants, weights);
  return out;
}

}  // namespace relay::compiler
