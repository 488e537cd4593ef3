#include "compiler/bytecode/select_instructions.h"

#include <algorithm>

#include "compiler/bytecode/captures.h"
#include "compiler/bytecode/list_access.h"
#include "compiler/bytecode/narrowing.h"
#include "compiler/bytecode/patterns.h"
#include "compiler/bytecode/scalar_kernels.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler::bytecode {
namespace {

struct ModuleContext {
  const Module& module;
  SignatureBuilder& signatures;
  NarrowingChecks narrowing;
  std::vector<DraftFunction> drafts;
  /// For each global function, the draft that its closures call.
  std::unordered_map<FunctionId, int> closure_entries;

  int reserve_draft() {
    drafts.emplace_back();
    return static_cast<int>(drafts.size() - 1);
  }
};

/// Whether the closure does nothing but give a tuple of the closures that it makes. Local functions that call
/// one another reach each other through such a *maker*.
bool is_maker(const node::Lambda& lambda) {
  const std::vector<Binding>& bindings = lambda.body.bindings;
  if (!lambda.parameters.empty() || bindings.empty()) return false;
  const Binding& last = bindings.back();
  const auto is_member = [](const Binding& member, Value field) {
    return member.as<node::Lambda>() != nullptr && member.result == field;
  };
  return last.as<node::Tuple>() != nullptr && last.result == lambda.body.result &&
         std::ranges::equal(std::span(bindings).first(bindings.size() - 1), last.args, is_member);
}

/// Selects the instructions of one global function and of the closures in it.
class Selector {
 public:
  Selector(ModuleContext& context, const Function& function)
      : context_(context), function_(function), places_(function.values.size()) {}

  DraftFunction write_function() {
    Writer out(is_object_);
    out_ = &out;
    out.location = function_.location;
    const std::vector<Temp> inputs = add_parameters(function_.parameters);
    const std::optional<Arg> access =
        write_list_access(out, context_.module, function_, inputs, context_.narrowing);
    const Arg result = access ? *access : write_block(function_.body);
    DraftFunction draft = std::move(out).finish(inputs, result, names_);
    if (function_.is_fallback)
      draft.remark =
          "This is the model a second time, for inputs that its first body does not presume: axes of one "
          "name that differ, or are empty.";
    draft.name = function_.name;
    draft.signature = context_.signatures.signature_of(function_);
    draft.exported = function_.exported;
    return draft;
  }

 private:
  std::vector<Temp> add_parameters(std::span<const Parameter> parameters) {
    std::vector<Temp> temps;
    for (const Parameter& parameter : parameters) {
      temps.push_back(out_->new_temp(is_object_type(parameter.type)));
      places_[parameter.value.id] = Place::of(Arg::temp(temps.back()));
    }
    return temps;
  }

  Arg write_block(const Block& block) {
    for (const Binding& binding : block.bindings) {
      if (binding.location.source) out_->location = binding.location;
      PlaceRef place = std::visit([&](const auto& node) { return write(binding, node); }, binding.node);
      if (binding.result) set_place(binding.result, std::move(place));
    }
    return value(block.result);
  }

  void set_place(Value value, PlaceRef place) {
    const std::string& name = function_.values[value.id].name;
    if (place && place->arg.temp() != kNoTemp && !name.empty()) names_.try_emplace(place->arg.temp(), name);
    places_[value.id] = std::move(place);
  }

  const PlaceRef& place(Value value) const {
    ensure(places_[value.id] != nullptr, "a value is used outside its scope");
    return places_[value.id];
  }
  Arg value(Value value) { return out_->materialize(place(value)); }
  /// Whatever holds a tensor's elements, under any shape.
  const Arg& elements(Value tensor) const { return place(tensor)->arg; }

  Args values(std::span<const Value> ids) {
    Args args;
    for (const Value id : ids) args.push_back(value(id));
    return args;
  }

  const Type& type_of(const Binding& binding) const { return function_.type_of(binding.result); }
  bool gives_object(const Binding& binding) const { return is_object_type(type_of(binding)); }

  PlaceRef compute(const Binding& binding, Opcode opcode, std::vector<Args> fields) {
    return Place::of(out_->compute(opcode, std::move(fields), gives_object(binding)));
  }

  PlaceRef checked(const Binding& binding, PlaceRef place) {
    context_.narrowing.check(*out_, place, type_of(binding));
    return place;
  }

  // Tensors.

  PlaceRef write(const Binding& /*binding*/, const node::Constant& node) {
    return Place::of(Arg::of(node.value));
  }

  PlaceRef reshape(const Arg& elements, const TensorType& type) {
    if (type.rank() != 0) return Place::view(elements, type.shape);
    if (!out_->holds_object(elements)) return Place::of(elements);
    return Place::of(
        out_->compute(Opcode::Element, {{Arg::word(type.dtype)}, {elements}, {Arg::of(Dim(0))}}));
  }

  PlaceRef write(const Binding& binding, const node::OpCall& node) {
    if (as_op(binding, CoreOp::Reshape) != nullptr) {
      if (type_of(binding) == function_.type_of(binding.args[0])) return place(binding.args[0]);
      return reshape(elements(binding.args[0]), *type_of(binding).as<TensorType>());
    }
    if (as_op(binding, CoreOp::Slice) != nullptr)
      return compute(binding, Opcode::FirstRows,
                     {values(binding.args), {Arg::of(node.attrs.dims("shape")[0])}});
    ensure(as_op(binding, CoreOp::Concat) != nullptr, "an operator was not lowered");
    const int axis = normalize_axis(node.attrs.integer("axis"), type_of(binding).as<TensorType>()->rank());
    Arg whole = value(binding.args[0]);
    for (const Value part : std::span(binding.args).subspan(1)) {
      const Dim& length = function_.type_of(part).as<TensorType>()->shape[axis];
      whole = out_->compute(Opcode::Append, {{whole}, {elements(part)}, {Arg::word(axis)}, {Arg::of(length)}},
                            true);
    }
    return Place::of(whole);
  }

  PlaceRef write(const Binding& binding, const node::CallTir& node) {
    Args buffers;
    for (const Value input : binding.args) buffers.push_back(elements(input));
    const Type& type = type_of(binding);
    if (PlaceRef result = write_scalar_kernel(*out_, node, buffers, type)) return result;

    const auto* tuple = type.as<TupleType>();
    const std::span<const Type> outputs = tuple != nullptr ? std::span(tuple->fields) : std::span(&type, 1);
    std::vector<bool> has_own_shape;
    for (const Type& output : outputs) {
      const TensorType& tensor = *output.as<TensorType>();
      const std::optional<int> updated = node.kernel->input_updated_by(static_cast<int>(buffers.size()));
      Arg buffer = updated ? out_->compute(Opcode::Unshare, {{buffers[*updated]}}, true)
                           : out_->compute(Opcode::Allocate,
                                           {{Arg::word(tensor.dtype)}, size_args(tensor.shape)}, true);
      if (updated) buffers[*updated] = buffer;
      has_own_shape.push_back(tensor.rank() != 0 &&
                              (!updated || place(binding.args[*updated])->kind != Place::Kind::View));
      buffers.push_back(std::move(buffer));
    }
    out_->emit(Opcode::CallKernel, {{}, buffers, size_args(node.sizes)}).kernel = node.kernel;

    std::vector<PlaceRef> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Arg& buffer = buffers[binding.args.size() + i];
      results.push_back(has_own_shape[i] ? Place::of(buffer) : reshape(buffer, *outputs[i].as<TensorType>()));
    }
    return tuple != nullptr ? Place::tuple(std::move(results)) : results[0];
  }

  PlaceRef write(const Binding& binding, const node::RandomKey& /*node*/) {
    return compute(binding, Opcode::RandomKey, {});
  }

  // Sizes.

  PlaceRef write(const Binding& binding, const node::AxisLength& node) {
    const Place& tensor = *place(binding.args[0]);
    if (out_->is_defined(node.symbol)) return nullptr;
    if (tensor.kind == Place::Kind::View) {
      out_->define(node.symbol, Arg::of(tensor.shape[node.axis]));
    } else if (tensor.arg.kind == Arg::Kind::Constant) {
      out_->define(node.symbol, Arg::of(Dim(tensor.arg.constant.shape()[node.axis])));
    } else {
      out_->define(node.symbol, out_->compute(Opcode::AxisLength, {{tensor.arg}, {Arg::word(node.axis)}}));
    }
    return nullptr;
  }

  PlaceRef write(const Binding& binding, const node::ScalarValue& node) {
    out_->define(node.symbol, value(binding.args[0]));
    return nullptr;
  }

  PlaceRef write(const Binding& /*binding*/, const node::Check& node) {
    const auto& [condition, message] = node.requirement;
    if (const Atom* atom = condition.atom(); atom != nullptr && atom->kind == AtomKind::Equal) {
      out_->emit_with_message(Opcode::CheckEqual,
                              {{Arg::of(atom->operands[0])}, {Arg::of(atom->operands[1])}}, message);
    } else {
      out_->emit_with_message(Opcode::Check, {{Arg::of(condition)}}, message);
    }
    return nullptr;
  }

  PlaceRef write(const Binding& binding, const node::Fail& node) {
    return Place::of(out_->fail(node.message, gives_object(binding)));
  }

  // Structures.

  PlaceRef write(const Binding& binding, const node::Tuple& /*node*/) {
    std::vector<PlaceRef> fields;
    for (const Value field : binding.args) fields.push_back(place(field));
    return Place::tuple(std::move(fields));
  }

  PlaceRef write(const Binding& binding, const node::Project& node) {
    const Value tuple = binding.args[0];
    return out_->project(place(tuple), function_.type_of(tuple).as<TupleType>()->fields, node.index);
  }

  PlaceRef write(const Binding& binding, const node::Construct& node) {
    if (context_.module.types[node.constructor.type].is_untagged)
      return compute(binding, Opcode::Move, {values(binding.args)});
    context_.signatures.add(type_of(binding));  // The disassembler names constructors from the type table.
    return compute(binding, Opcode::Construct,
                   {{Arg::word(context_.module.tag_of(node.constructor))}, values(binding.args)});
  }

  PlaceRef write(const Binding& binding, const node::RefNew& /*node*/) {
    return compute(binding, Opcode::RefNew, {values(binding.args)});
  }

  PlaceRef write(const Binding& binding, const node::RefRead& /*node*/) {
    return checked(binding, compute(binding, Opcode::RefRead, {values(binding.args)}));
  }

  PlaceRef write(const Binding& binding, const node::RefWrite& /*node*/) {
    out_->emit(Opcode::RefWrite, {{value(binding.args[0])}, {value(binding.args[1])}});
    return Place::tuple({});
  }

  PlaceRef write(const Binding& binding, const node::Stream& /*node*/) {
    return compute(binding, Opcode::MakeStream, {{value(binding.args[0])}, {value(binding.args[1])}});
  }

  PlaceRef write(const Binding& binding, const node::StreamControls& /*node*/) {
    return compute(binding, Opcode::StreamControls, {values(binding.args)});
  }

  PlaceRef write(const Binding& binding, const node::Print& node) {
    context_.signatures.add(function_.type_of(binding.args[0]));  // For the names of its constructors.
    out_->emit(Opcode::Print, {{}, values(binding.args)}).message = node.label;
    return Place::tuple({});
  }

  PlaceRef write(const Binding& /*binding*/, const node::Shorthand& /*node*/) {
    internal_error("a module was not typed");
  }

  PlaceRef write(const Binding& /*binding*/, const node::Alias& /*node*/) {
    internal_error("a module was not typed");
  }

  // Control.

  PlaceRef write(const Binding& binding, const node::If& node) {
    return Place::of(out_->branch(
        value(binding.args[0]), gives_object(binding), [&] { return write_block(node.then); },
        [&] { return write_block(node.otherwise); }));
  }

  PlaceRef write(const Binding& binding, const node::Match& node) {
    const MatchHooks hooks = {.bind =
                                  [this](Value variable, const PlaceRef& place, bool was_wrapped) {
                                    set_place(variable, place);
                                    if (was_wrapped)
                                      context_.narrowing.check(*out_, place, function_.type_of(variable));
                                  },
                              .write_body = [this](const Block& body) { return write_block(body); }};
    const Value subject = binding.args[0];
    return Place::of(write_match(*out_, context_.module, node, place(subject), function_.type_of(subject),
                                 gives_object(binding), hooks));
  }

  PlaceRef write(const Binding& binding, const node::Call& node) {
    return compute(binding, Opcode::Call, {{Arg::word(node.function)}, values(binding.args)});
  }

  PlaceRef write(const Binding& binding, const node::Apply& /*node*/) {
    const Place& callee = *place(binding.args[0]);
    Args arguments = values(std::span(binding.args).subspan(1));
    if (callee.kind != Place::Kind::Closure) {
      return checked(binding, compute(binding, Opcode::CallClosure, {{callee.arg}, std::move(arguments)}));
    }
    if (const auto made = members_.find(callee.function); made != members_.end()) return made->second;
    arguments.insert(arguments.end(), callee.captures.begin(), callee.captures.end());
    PlaceRef result = compute(binding, Opcode::Call, {{Arg::word(callee.function)}, std::move(arguments)});
    const bool is_narrowed = !(erase_symbols(callee.result_type) == erase_symbols(type_of(binding)));
    return is_narrowed ? checked(binding, result) : result;
  }

  /// The function itself serves as the closure, unless its parameters need checks first.
  int closure_entry(FunctionId id) {
    const Function& target = context_.module.functions[id];
    const auto needs_check = [&](const Parameter& one) { return context_.narrowing.needs_check(one.type); };
    if (std::none_of(target.parameters.begin(), target.parameters.end(), needs_check)) return id;
    const auto [entry, is_new] = context_.closure_entries.try_emplace(id);
    if (!is_new) return entry->second;
    entry->second = context_.reserve_draft();

    Writer out(is_object_);
    out.location = target.location;
    std::vector<Temp> inputs;
    Args arguments;
    for (const Parameter& parameter : target.parameters) {
      arguments.push_back(Arg::temp(inputs.emplace_back(out.new_temp(is_object_type(parameter.type)))));
      context_.narrowing.check(out, Place::of(arguments.back()), parameter.type);
    }
    const Arg result =
        out.compute(Opcode::Call, {{Arg::word(id)}, arguments}, is_object_type(target.result_type));
    DraftFunction& draft = context_.drafts[entry->second] = std::move(out).finish(inputs, result);
    draft.name = target.name + ".checked";
    draft.remark = "This checks the arguments' sizes where @" + target.name + " is called as a closure.";
    draft.signature = context_.signatures.signature_of(target);
    return entry->second;
  }

  PlaceRef write(const Binding& /*binding*/, const node::FunctionRef& node) {
    return Place::closure(closure_entry(node.function), {},
                          context_.module.functions[node.function].result_type);
  }

  const PlaceRef& declare_closure(const Binding& binding, const Args& captures) {
    const Type& declared = binding.as<node::Lambda>()->result_type;
    return places_[binding.result.id] =
               Place::closure(context_.reserve_draft(), captures,
                              declared ? declared : type_of(binding).as<FunctionType>()->result);
  }

  /// A maker's members share its captures, so each is known wherever it is, and can be called directly.
  void declare_members(const node::Lambda& maker, const Place& self) {
    std::vector<PlaceRef> members;
    for (const Binding& member : maker.body.bindings) {
      if (member.as<node::Lambda>() != nullptr) members.push_back(declare_closure(member, self.captures));
    }
    members_.emplace(self.function, Place::tuple(std::move(members)));
  }

  PlaceRef write(const Binding& binding, const node::Lambda& node) {
    const std::string& own_name = function_.values[binding.result.id].name;
    const std::string name =
        fmt::format("{}.{}{}", function_.name, own_name.empty() ? "fn" : own_name + ".", closures_++);
    PlaceRef self = places_[binding.result.id];
    if (!self) self = declare_closure(binding, find_captures(function_, node.body, places_, *out_));
    if (is_maker(node)) declare_members(node, *self);

    Writer inner(is_object_);
    inner.location = out_->location;
    Writer* const outer = std::exchange(out_, &inner);
    std::vector<Temp> inputs = add_parameters(node.parameters);
    for (const Arg& capture : self->captures) {
      const bool is_symbol = capture.kind == Arg::Kind::Size;
      inputs.push_back(is_symbol ? inner.new_temp(false) : capture.temp());
      if (is_symbol) inner.define(capture.size, Arg::temp(inputs.back()));
    }
    for (const Parameter& parameter : node.parameters)
      context_.narrowing.check(inner, place(parameter.value), parameter.type);
    const Arg result = write_block(node.body);
    out_ = outer;

    DraftFunction& draft = context_.drafts[self->function] = std::move(inner).finish(inputs, result, names_);
    draft.name = name;
    draft.signature = context_.signatures.signature_of(function_, node.parameters, self->result_type);
    return self;
  }

  ModuleContext& context_;
  const Function& function_;
  std::vector<PlaceRef> places_;
  /// By the draft of a maker: the tuple that it gives.
  std::unordered_map<int, PlaceRef> members_;
  std::vector<bool> is_object_;
  std::unordered_map<Temp, std::string> names_;
  Writer* out_ = nullptr;
  int closures_ = 0;
};

}  // namespace

std::vector<DraftFunction> select_instructions(const Module& module, SignatureBuilder& signatures) {
  ModuleContext context{module, signatures, NarrowingChecks(module),
                        std::vector<DraftFunction>(module.functions.size())};
  for (size_t id = 0; id < module.functions.size(); ++id) {
    DraftFunction draft = Selector(context, module.functions[id]).write_function();
    context.drafts[id] = std::move(draft);
  }
  return std::move(context.drafts);
}

}  // namespace relay::compiler::bytecode
