#include "tools/python/native/export_module.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/support/overloaded.h"
#include "compiler/text/print_names.h"
#include "compiler/tir/kernel.h"

namespace relay::python {
namespace {

using namespace compiler;

class FunctionExporter {
 public:
  FunctionExporter(const Module& module, const Function& function) : module_(module), function_(function) {}

  nb::object run() {
    const auto name = [](const ValueInfo& value) { return text(value.name); };
    const auto type = [&](const compiler::Parameter& one) { return convert(one.type); };
    return nb::make_tuple(text(function_.name), function_.exported, list_of(function_.values, name),
                          size_names_, parameters(function_.parameters), list_of(function_.parameters, type),
                          convert(function_.body));
  }

 private:
  static nb::list parameters(const std::vector<compiler::Parameter>& all) {
    return list_of(all, [](const compiler::Parameter& one) { return one.value.id; });
  }

  template <typename Items>
  nb::list all(const Items& items) {
    return list_of(items, [&](const auto& item) { return convert(item); });
  }

  /// An integer, or ("size", TEXT) with a format field for each symbol.
  nb::object convert(const Dim& dim) {
    if (dim.is_constant()) return nb::int_(dim.constant_term());
    const auto field = [&](const Dim& symbol) {
      const std::string key = fmt::format("s{}", symbol.atom()->id);
      size_names_[text(key)] = text(symbol.atom()->name);
      return "{" + key + "}";
    };
    return nb::make_tuple("size", text(to_string(dim, field)));
  }

  /// A tensor's (dtype, shape), a list for a tuple, and otherwise None.
  nb::object convert(const Type& type) {
    if (const auto* tuple = type.as<TupleType>()) return all(tuple->fields);
    const auto* tensor = type.as<TensorType>();
    if (tensor == nullptr) return nb::none();
    const auto size = [&](const Dim& dim) { return dim.is_constant() ? convert(dim) : nb::none(); };
    return nb::make_tuple(text(to_string(tensor->dtype)), nb::tuple(list_of(tensor->shape, size)));
  }

  nb::object convert(const Attr& attr) {
    return std::visit(Overloaded{[](std::monostate) -> nb::object { return nb::none(); },
                                 [](bool flag) -> nb::object { return nb::bool_(flag); },
                                 [](double number) -> nb::object { return nb::float_(number); },
                                 [](const std::string& words) -> nb::object { return text(words); },
                                 [&](const Dim& dim) -> nb::object { return convert(dim); },
                                 [&](const Attr::List& items) -> nb::object { return all(items); }},
                      attr.value);
  }

  nb::object convert(const Message::Piece& piece) {
    const Dim* dim = std::get_if<Dim>(&piece);
    return dim != nullptr ? convert(*dim) : text(std::get<std::string>(piece));
  }

  /// None for a wildcard, a value's id, or (a constructor's name or None, fields).
  nb::object convert(const Pattern& pattern) {
    if (pattern.kind == Pattern::Kind::Wildcard) return nb::none();
    if (pattern.kind == Pattern::Kind::Variable) return nb::int_(pattern.variable.id);
    const bool is_tuple = pattern.kind == Pattern::Kind::Tuple;
    return nb::make_tuple(is_tuple ? nb::none() : text(module_.constructor(pattern.constructor).name),
                          all(pattern.fields));
  }

  nb::object convert(const Clause& clause) {
    return nb::make_tuple(convert(clause.pattern), convert(clause.body));
  }

  nb::object convert(const Block& block) { return nb::make_tuple(all(block.bindings), block.result.id); }

  nb::object convert(const Binding& binding) {
    return nb::make_tuple(binding.result.id, list_of(binding.args, [](Value value) { return value.id; }),
                          std::visit([&](const auto& node) { return describe(node); }, binding.node),
                          binding.location.source ? text(to_string(binding.location)) : text(""));
  }

  template <typename... Parts>
  static nb::tuple tagged(const char* kind, Parts&&... parts) {
    return nb::make_tuple(kind, std::forward<Parts>(parts)...);
  }

  nb::tuple describe(const node::Constant& one) { return tagged("constant", ObjectRef(one.value)); }
  nb::tuple describe(const node::Tuple&) { return tagged("tuple"); }
  nb::tuple describe(const node::Project& one) { return tagged("project", one.index); }
  nb::tuple describe(const node::Match& one) { return tagged("match", all(one.clauses), one.complete); }
  nb::tuple describe(const node::If& one) { return tagged("if", convert(one.then), convert(one.otherwise)); }
  nb::tuple describe(const node::Call& one) { return tagged("call", one.function); }
  nb::tuple describe(const node::Apply&) { return tagged("apply"); }
  nb::tuple describe(const node::FunctionRef& one) { return tagged("function", one.function); }
  nb::tuple describe(const node::RefNew&) { return tagged("ref"); }
  nb::tuple describe(const node::RefRead&) { return tagged("ref_read"); }
  nb::tuple describe(const node::RefWrite&) { return tagged("ref_write"); }
  nb::tuple describe(const node::Stream&) { return tagged("stream"); }
  nb::tuple describe(const node::StreamControls&) { return tagged("stream_controls"); }
  nb::tuple describe(const node::AxisLength& one) { return tagged("axis", convert(one.symbol), one.axis); }
  nb::tuple describe(const node::ScalarValue& one) { return tagged("integer", convert(one.symbol)); }
  nb::tuple describe(const node::Fail& one) { return tagged("fail", all(one.message.pieces)); }
  nb::tuple describe(const node::RandomKey&) { return tagged("random_key"); }
  nb::tuple describe(const node::Print& one) { return tagged("print", text(one.label)); }
  nb::tuple describe(const node::Shorthand&) { internal_error("a typed module holds a shorthand"); }
  nb::tuple describe(const node::Alias&) { internal_error("a typed module holds an alias"); }

  nb::tuple describe(const node::Construct& one) {
    if (module_.types[one.constructor.type].is_untagged) return tagged("untagged");
    return tagged("construct", text(module_.constructor(one.constructor).name),
                  module_.tag_of(one.constructor));
  }

  nb::tuple describe(const node::Lambda& one) {
    return tagged("lambda", parameters(one.parameters), convert(one.body));
  }

  nb::tuple describe(const node::Check& one) {
    return tagged("check", convert(one.requirement.condition), all(one.requirement.message.pieces));
  }

  nb::tuple describe(const node::OpCall& call) {
    nb::dict attrs;
    for (const auto& [name, value] : call.attrs.entries()) {
      const Attr* usual = call.op->defaults.find(name);
      if (usual == nullptr || *usual != value || std::ranges::count(call.op->required, name) != 0)
        attrs[text(name)] = convert(value);
    }
    return tagged("op", text(call.op->name), attrs);
  }

  nb::tuple describe(const node::CallTir& call) {
    const Kernel& kernel = *call.kernel;
    nb::dict sizes;
    for (size_t i = 0; i < call.sizes.size(); ++i)
      sizes[text(kernel.sizes[i].atom()->name)] = convert(call.sizes[i]);
    return tagged("kernel", text(kernel.name), text(compiler::text::spell('@', kernel.name)),
                  text(kernel.source), sizes);
  }

  /// Hides the namespace compiler::text.
  static nb::object text(std::string_view bytes) { return python::text(bytes); }

  const Module& module_;
  const Function& function_;
  nb::dict size_names_;
};

}  // namespace

nb::list export_module(const Module& module) {
  return list_of(module.functions,
                 [&](const Function& function) { return FunctionExporter(module, function).run(); });
}

}  // namespace relay::python
