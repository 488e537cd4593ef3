// The state is a tuple in a reference. A step reads it, and writes the new one last, so a run that fails
// leaves the stream as it was. Copies share their tensors until they differ.
//
//   def @step(inputs..., state...) { the function's body; (outputs..., new state...) }
//   def @stream(%state) { stream(fn(inputs...) { read, call @step, write }, (copy, cut, length)) }

#include "compiler/passes/streams.h"

#include <algorithm>

#include "compiler/ir/var.h"
#include "compiler/ops/common.h"
#include "compiler/passes/carried_caches.h"
#include "compiler/passes/state_ties.h"

namespace relay::compiler {
namespace {

/// Adds a function whose parameters and result `body` builds.
FunctionId define_function(Module& module, const std::string& name, const Location& location,
                           const std::function<Value(Builder&)>& body) {
  if (module.find_function(name)) fail("a stream needs the name @{}, which is taken", name);
  Builder b(module);
  b.set_location(location);
  const Value result = body(b);
  b.set_location(location);
  Function function = b.finish(name, result);
  function.location = location;
  module.functions.push_back(std::move(function));
  return static_cast<FunctionId>(module.functions.size()) - 1;
}

/// One tensor of the state.
struct StateSlot : StateTie {
  std::string name;
  TensorType declared;
  std::optional<int> axis;
  DType stored_dtype;
  /// For each axis: its length in terms of the other inputs' declared sizes, or `?` if nothing tells it.
  Shape lengths;
  /// Whether a step only extends it.
  bool only_grows = false;

  Shape stored(const Shape& shape) const { return axis ? with_axis_first(shape, *axis) : shape; }
  Type stored_type() const { return erase_symbols(TensorType{stored_dtype, stored(declared.shape)}); }
};

class StreamMaker {
 public:
  StreamMaker(Module& module, FunctionId function, const std::vector<std::string>& state, std::string prefix,
              DType cache_type)
      : module_(module), source_(module.functions[function]), prefix_(std::move(prefix)) {
    const std::vector<StateTie> ties = find_state_ties(source_, state);
    for (size_t i = 0; i < source_.parameters.size(); ++i) {
      if (std::ranges::count(ties, i, &StateTie::input) == 0) inputs_.push_back(i);
    }
    for (size_t i = 0; i < output_types(source_).size(); ++i) {
      if (std::ranges::count(ties, i, &StateTie::output) == 0) outputs_.push_back(i);
    }
    for (const StateTie& tie : ties) slots_.push_back(slot_for(tie, cache_type));
  }

  StreamStarters make() && {
    step_ = define("step", [&](Builder& b) { return build_step(b); });
    module_.functions[step_].is_step = true;
    define_stream();
    const FunctionId start = define("start", [&](Builder& b) { return stream_of(b, first_state(b)); });
    return {start, define("start_from", [&](Builder& b) { return stream_of(b, given_state(b)); })};
  }

 private:
  FunctionId define(const std::string& name, const std::function<Value(Builder&)>& body) {
    return define_function(module_, prefix_ + name, source_.location, body);
  }

  const std::string& name_of(size_t parameter) const {
    return source_.values[source_.parameters[parameter].value.id].name;
  }

  /// The symbol of another input that has this one's name, or `?`.
  Dim among_inputs(const Dim& length) const {
    if (!length.is_symbol() || length.atom()->name.empty()) return Dim::any();
    for (const size_t input : inputs_) {
      const auto* tensor = source_.parameters[input].type.as<TensorType>();
      for (const Dim& other : tensor != nullptr ? tensor->shape : Shape{}) {
        if (other.is_symbol() && other.atom()->name == length.atom()->name) return other;
      }
    }
    return Dim::any();
  }

  StateSlot slot_for(const StateTie& tie, DType cache_type) const {
    const Parameter& parameter = source_.parameters[tie.input];
    StateSlot slot = {tie, name_of(tie.input), *parameter.type.as<TensorType>(),
                      growing_axis(module_, source_, parameter.value)};
    slot.stored_dtype = slot.axis && slot.declared.dtype == DType::Float32 ? cache_type : slot.declared.dtype;
    const Shape given = output_types(source_)[tie.output].as<TensorType>()->shape;
    for (int axis = 0; axis < slot.declared.rank(); ++axis) {
      Dim length = Dim::any();
      for (const Dim& known : {slot.declared.shape[axis], given[axis]}) {
        if (length.is_any() && axis != slot.axis) length = known.is_constant() ? known : among_inputs(known);
      }
      slot.lengths.push_back(length);
    }
    return slot;
  }

  /// A length that comes from an input is not known before the first call, and is 0 until then.
  Value first_state(Builder& b) const {
    Values tensors;
    for (const StateSlot& slot : slots_) {
      Shape shape = slot.lengths;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (!shape[axis].is_constant()) shape[axis] = shape[axis].is_any() && axis != slot.axis ? 1 : 0;
      }
      tensors.push_back(core::full(b, slot.stored_dtype, slot.stored(shape), 0));
    }
    return b.tuple(std::move(tensors));
  }

  Value given_state(Builder& b) const {
    Values tensors;
    for (const StateSlot& slot : slots_)
      tensors.push_back(b.parameter(erase_symbols(slot.declared), slot.name));
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i].axis)
        tensors[i] = CarriedCaches(b).pack(tensors[i], *slots_[i].axis, slots_[i].stored_dtype);
    }
    return b.tuple(std::move(tensors));
  }

  /// The stored tensor, with the lengths that the inputs call for. An empty one has yet to get them.
  Value fitted(Builder& b, const StateSlot& slot, Value stored, const Values& args) const {
    const Shape held = b.shape(stored);
    Shape wanted = slot.stored(slot.lengths);
    for (size_t axis = 0; axis < wanted.size(); ++axis)
      wanted[axis] = wanted[axis].is_any() ? held[axis] : at_this_call(b, wanted[axis], args);
    if (wanted == held) return stored;
    const Dim is_empty = equal(product(held), 0);
    b.require(same_shape(held, wanted) || is_empty,
              "the stream holds its '{}' as {}, but these inputs need {}", slot.name, held, wanted);
    if (slot.axis) return core::reshape(b, stored, wanted);
    Block zeros = b.block([&] { return core::full(b, slot.stored_dtype, wanted, 0); });
    Block kept = b.block([&] { return core::reshape(b, stored, wanted); });
    return b.branch(core::cast(b, b.from_dim(is_empty), DType::Bool), std::move(zeros), std::move(kept));
  }

  Dim at_this_call(const Builder& b, const Dim& length, const Values& args) const {
    for (const size_t input : inputs_) {
      const auto* tensor = source_.parameters[input].type.as<TensorType>();
      for (int axis = 0; tensor != nullptr && axis < tensor->rank(); ++axis) {
        if (tensor->shape[axis] == length) return b.shape(args[input])[axis];
      }
    }
    return length;
  }

  Value build_step(Builder& b) {
    Values args(source_.parameters.size());
    for (const size_t input : inputs_)
      args[input] = b.parameter(erase_symbols(source_.parameters[input].type), name_of(input));
    for (const StateSlot& slot : slots_) args[slot.input] = b.parameter(slot.stored_type(), slot.name);
    CarriedCaches caches(b);
    for (const StateSlot& slot : slots_) {
      const Value stored = fitted(b, slot, args[slot.input], args);
      args[slot.input] = slot.axis ? caches.unpack({stored, *slot.axis}, slot.declared.dtype) : stored;
    }
    const Value result = CacheRewriter(source_, b, caches).rewrite_body(args);
    b.set_location(source_.location);
    b.set_origin(nullptr);
    const Values given = b.type(result).as<TupleType>() != nullptr ? b.fields(result) : Values{result};
    Values outputs;
    for (const size_t output : outputs_) outputs.push_back(given[output]);
    Values state;
    for (StateSlot& slot : slots_) {
      const Value tensor = given[slot.output];
      slot.only_grows = caches.find(tensor) != nullptr;
      const Value stored = slot.axis ? caches.pack(tensor, *slot.axis, slot.stored_dtype) : tensor;
      state.push_back(b.refine(stored, slot.stored_type(), fmt::format("the new '{}'", slot.name)));
    }
    return b.tuple({outputs.size() == 1 ? outputs[0] : b.tuple(outputs), b.tuple(state)});
  }

  Type state_type() const {
    TupleType tuple;
    for (const StateSlot& slot : slots_) tuple.fields.push_back(slot.stored_type());
    return tuple;
  }

  Value stream_of(Builder& b, Value state) const {
    return b.call_function(stream_, {b.ref_new(state, state_type())});
  }

  /// It calls itself to make a copy, so its signature is declared first.
  void define_stream() {
    FunctionType step = {.result = erase_symbols(output_types(module_.functions[step_])[0])};
    for (const size_t input : inputs_)
      step.parameters.push_back(erase_symbols(source_.parameters[input].type));
    const Type cell_type = RefType{state_type()};
    stream_ = define("stream", [&](Builder& b) {
      b.parameter(cell_type, "state");
      return b.failure({}, step);
    });
    Builder b(module_);
    b.set_location(source_.location);
    const Value cell = b.parameter(cell_type, "state");
    const auto closure = [&](const std::string& name, const std::vector<Type>& parameters, const Type& result,
                             const std::function<Value(const Values&)>& body) {
      const Value made = b.lambda(parameters, result, [&](Value, const Values& args) { return body(args); });
      b.set_name(made, name);
      return made;
    };
    const Type length = TensorType{DType::Int64, {}};
    const Value call = closure("call", step.parameters, step.result, [&](const Values& args) {
      for (size_t i = 0; i < args.size(); ++i) b.set_name(args[i], name_of(inputs_[i]));
      const Value both = b.call_function(step_, joined(args, b.fields(b.ref_read(cell))));
      b.ref_write(cell, b.project(both, 1));
      return b.project(both, 0);
    });
    const Value controls =
        b.tuple({closure("copy", {}, step, [&](const Values&) { return stream_of(b, b.ref_read(cell)); }),
                 closure("cut", {length}, TupleType{},
                         [&](const Values& args) {
                           return b.ref_write(cell, cut_state(b, b.ref_read(cell), b.to_dim(args[0])));
                         }),
                 closure("length", {}, length,
                         [&](const Values&) { return b.from_dim(length_of(b, b.ref_read(cell))); })});
    Function function = b.finish(module_.functions[stream_].name, b.stream(call, controls), step);
    function.location = source_.location;
    module_.functions[stream_] = std::move(function);
  }

  Dim length_of(Builder& b, Value state) const {
    const auto growing = std::ranges::find(slots_, true, &StateSlot::only_grows);
    return growing == slots_.end() ? 0
                                   : b.shape(b.project(state, static_cast<int>(growing - slots_.begin())))[0];
  }

  Value cut_state(Builder& b, Value state, const Dim& length) const {
    if (const auto replaced = std::ranges::find(slots_, false, &StateSlot::only_grows);
        replaced != slots_.end()) {
      b.require(equal(length, 0),
                "each call replaces the state '{}', so the stream can only be cut back to 0, not {}",
                replaced->name, length);
      return first_state(b);
    }
    Values tensors = b.fields(state);
    const Dim whole = length_of(b, state);
    b.require(length >= 0 && length <= whole, "cannot cut a stream of length {} back to {}", whole, length);
    for (size_t i = 0; i < tensors.size(); ++i) {
      b.require(equal(b.shape(tensors[i])[0], whole) || equal(length, 0),
                "the state '{}' has grown to {} and not {}, so the stream can only be cut back to 0",
                slots_[i].name, b.shape(tensors[i])[0], whole);
      tensors[i] = core::slice_axis(b, tensors[i], 0, 0, length);
    }
    return b.tuple(std::move(tensors));
  }

  Module& module_;
  /// A copy, since the module grows.
  const Function source_;
  const std::string prefix_;
  /// The positions of the inputs and outputs that are not state.
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;
  std::vector<StateSlot> slots_;
  FunctionId step_ = 0;
  FunctionId stream_ = 0;
};

}  // namespace

StreamStarters add_stream(Module& module, FunctionId function, const std::vector<std::string>& state,
                          const std::string& prefix, DType cache_type) {
  return StreamMaker(module, function, state, prefix, cache_type).make();
}

void export_stream(Module& module, const StreamStarters& starters) {
  const Type stream = module.functions[starters.start].result_type;
  const Location location = module.functions[starters.start].location;
  std::vector<FunctionId> exported = {starters.start, starters.start_from};
  for (int control = 0; control < std::ssize(kStreamControls); ++control) {
    exported.push_back(
        define_function(module, std::string(kStreamControls[control]), location, [&](Builder& b) {
          const Value subject = b.parameter(stream, "stream");
          const Type type = stream_controls_type(stream).as<TupleType>()->fields[control];
          Values args;
          for (const Type& parameter : type.as<FunctionType>()->parameters)
            args.push_back(b.parameter(parameter, "length"));
          return b.apply(b.project(b.stream_controls(subject), control), std::move(args));
        }));
  }
  for (const FunctionId id : exported) module.functions[id].exported = true;
}

}  // namespace relay::compiler
