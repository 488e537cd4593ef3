#include "compiler/interpreter/interpreter.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <unordered_map>

#include "compiler/interpreter/closures.h"
#include "compiler/ir/evaluate.h"
#include "compiler/support/overloaded.h"
#include "compiler/tir/scalar.h"
#include "runtime/adt.h"
#include "runtime/float_mode.h"
#include "runtime/ownership.h"
#include "runtime/reference.h"
#include "vm/check_arguments.h"
#include "vm/failure_report.h"
#include "vm/host_function.h"
#include "vm/random_key.h"
#include "vm/value_text.h"

namespace relay::compiler {
namespace {

/// Operators stay prepared for the shapes that they last saw, up to this many.
constexpr size_t kMaxPrepared = 1024;
constexpr uint64_t kStepsBetweenClockReadings = 16;

/// Counts the stack towards the memory limit.
template <typename T>
struct BudgetAllocator {
  using value_type = T;

  BudgetAllocator() = default;
  template <typename Other>
  BudgetAllocator(const BudgetAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(relay::allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t /*count*/) { relay::deallocate(block); }
  bool operator==(const BudgetAllocator&) const = default;
};

NDArray scalar(DType dtype, int64_t bits) {
  NDArray result = NDArray::empty(dtype, {});
  write_element(result.data(), dtype, 0, {.bits = bits});
  return result;
}

int64_t integer_in(const ObjectRef& value) {
  const NDArray tensor(value);
  return read_element(tensor.data(), tensor.dtype(), 0).bits;
}

/// Sizes inside data, reference and function types are taken on trust, and checked as a tensor comes out.
void check_sizes(const ObjectRef& value, const Type& type) {
  if (const auto* tuple = type.as<TupleType>()) {
    for (size_t i = 0; i < tuple->fields.size(); ++i)
      check_sizes(downcast<ADT>(value)->field(i), tuple->fields[i]);
  } else if (const auto* tensor = type.as<TensorType>()) {
    const auto shape = NDArray(value).shape();
    const auto fits = [](int64_t size, const Dim& wanted) {
      return !wanted.is_constant() || wanted.constant_term() == size;
    };
    if (std::ranges::equal(shape, tensor->shape, fits)) return;
    std::string wanted = to_string(erase_symbols(type).as<TensorType>()->shape);
    if (tensor->rank() == 1) wanted.insert(wanted.size() - 1, ",");
    fail("a tensor has shape {} where its type says {}", format_shape(shape), wanted);
  }
}

std::vector<CallSite> calls_at(const Step& step) {
  std::vector<CallSite> calls;
  for (const Location* place = &step.binding->location; calls.empty() || place->source;
       place = &place->inlined->call) {
    calls.push_back({place->inlined ? place->inlined->function : step.function->name, to_string(*place)});
    if (!place->inlined) break;
  }
  return calls;
}

const InterpreterClosure* body_of(const ObjectRef& closure) {
  const auto* recursive = closure.as<RecClosure>();
  return recursive != nullptr ? recursive->body.get() : closure.as<InterpreterClosure>();
}

/// A stream keeps its controls after the values that its routine captures.
ObjectRef as_stream(const ObjectRef& step, ObjectRef controls) {
  if (body_of(step) == nullptr) fail("only a closure that this interpreter returned can become a stream");
  const InterpreterClosure& body = *body_of(step);
  std::vector<ObjectRef> environment = body.environment;
  environment.resize(body.routine->captures.size());
  environment.push_back(std::move(controls));
  return make_object<InterpreterClosure>(body.routine, std::move(environment));
}

ObjectRef controls_of(const ObjectRef& stream) {
  const InterpreterClosure* body = body_of(stream);
  if (body == nullptr || body->environment.size() == body->routine->captures.size()) fail_not_a_stream();
  return body->environment.back();
}

/// As much of a table of types as it takes to print values.
TypeTable constructor_table(const Module& module) {
  TypeTable table(1);
  std::vector<ConstructorType>& all = table[0].constructors;
  for (const TypeDefinition& type : module.types) {
    for (const auto& constructor : type.constructors)
      all.push_back({constructor.name, static_cast<uint32_t>(all.size() + 1)});
  }
  return table;
}

}  // namespace

struct Interpreter::State {
  const Module& module;
  RunOptions options;
  std::shared_ptr<const Routines> routines;
  MemoryBudget budget;
  TypeTable constructors = constructor_table(module);
  std::unordered_map<Fingerprint, PreparedOp, Fingerprint::Hash> prepared;
  CallOwnership ownership;
  uint64_t random_keys = 0;
  std::atomic<bool> cancelled = false;
  std::atomic<bool> cancelled_for_good = false;
};

/// One call from the host, with its stack.
class Interpreter::Run {
 public:
  explicit Run(State& state) : state_(state), charged_(state.budget) { state.cancelled = false; }

  ObjectRef call(const ObjectRef& closure, std::span<const ObjectRef> arguments) {
    try {
      run_to_end(closure, arguments);
    } catch (...) {
      finish();
      throw;
    }
    return finish();
  }

  ObjectRef close(const Routine& routine, std::vector<ObjectRef> environment = {}) const {
    auto closure = make_object<InterpreterClosure>(std::shared_ptr<const Routine>(state_.routines, &routine),
                                                   std::move(environment));
    if (routine.self < 0) return closure;
    return make_object<RecClosure>(std::move(closure));
  }

 private:
  struct Frame {
    /// The step that is running, which in all but the top frame is a call.
    const Step* step;
    size_t first_slot;
  };

  void run_to_end(const ObjectRef& closure, std::span<const ObjectRef> arguments) {
    operands_.assign(1, closure);
    operands_.insert(operands_.end(), arguments.begin(), arguments.end());
    apply();
    try {
      while (!frames_.empty()) execute(*frames_.back().step);
    } catch (const Cancelled& error) {
      throw Cancelled(report(error));
    } catch (const Error& error) {
      throw Error(report(error));
    }
  }

  ObjectRef finish() {
    slots_.clear();
    operands_.clear();
    tensors_.clear();
    ObjectRef result = state_.ownership.finish(std::move(result_));
    state_.budget.after_call();
    return result;
  }

  void execute(const Step& step) {
    check_time();
    operands_.clear();
    for (const Operand operand : step.operands) {
      ObjectRef& held = slot(operand.slot);
      operands_.push_back(operand.is_last_use ? std::move(held) : held);
    }
    std::vector<ObjectRef>& args = operands_;
    std::visit(
        Overloaded{
            [&](const node::Constant& constant) { give(constant.value); },
            [&](const node::OpCall& call) {
              PreparedOp& op = prepare(step, call);
              give_tensors(op(tensors_, poll_));
            },
            [&](const node::Tuple&) { give(ADT::tuple(args)); },
            [&](const node::Project& field) { give(downcast<ADT>(args[0])->field(field.index)); },
            [&](const node::Construct& made) {
              if (state_.module.types[made.constructor.type].is_untagged) return give(args[0]);
              give(ADT::make(state_.module.tag_of(made.constructor), args));
            },
            [&](const node::Match& match) { choose_clause(step, match); },
            [&](const node::If&) { frames_.back().step = step.arms[integer_in(args[0]) != 0 ? 0 : 1].first; },
            [&](const node::Call& call) { enter(state_.routines->all[call.function], args); },
            [&](const node::Apply&) { apply(); },
            [&](const node::FunctionRef& target) { give(close(state_.routines->all[target.function])); },
            [&](const node::Lambda&) { give(close(*step.closure, std::move(args))); },
            [&](const node::RefNew&) { give(CallOwnership::make_reference(args[0])); },
            [&](const node::RefRead&) { give(checked(downcast<Reference>(args[0])->read())); },
            [&](const node::RefWrite&) {
              state_.ownership.write(*downcast<Reference>(args[0]), args[1]);
              give(ADT::tuple({}));
            },
            [&](const node::Stream&) { give(as_stream(args[0], args[1])); },
            [&](const node::StreamControls&) { give(controls_of(args[0])); },
            [&](const node::CallTir& call) {
              std::vector<int64_t> sizes;
              for (const Dim& size : substitute(call.sizes, symbols(step)))
                sizes.push_back(size.constant_term());
              std::vector<NDArray> outputs =
                  evaluate_kernel(*call.kernel, gather_tensors(step), sizes, poll_);
              give_tensors(outputs);
            },
            [&](const node::AxisLength& length) {
              give(scalar(DType::Int64, NDArray(args[0]).shape()[length.axis]));
            },
            [&](const node::ScalarValue&) { give(args[0]); },
            [&](const node::Check& check) {
              if (substitute(check.requirement.condition, symbols(step)) == 0)
                fail_with(step, check.requirement.message);
              give(nullptr);
            },
            [&](const node::Fail& failure) { fail_with(step, failure.message); },
            [&](const node::RandomKey&) {
              give(scalar(DType::UInt64,
                          static_cast<int64_t>(random_key(state_.options.seed, state_.random_keys++))));
            },
            [&](const node::Print& print) {
              print_labelled(print.label, args[0], state_.constructors, state_.options.print);
              give(ADT::tuple({}));
            },
            [&](const node::Shorthand&) { internal_error("a module was not typed"); },
            [&](const node::Alias&) { give(args[0]); }},
        step.binding->node);
  }

  ObjectRef& slot(int index) { return slots_[frames_.back().first_slot + index]; }

  /// Ends the running step with its value, and the routine too if that was its last.
  void give(ObjectRef value) {
    while (frames_.back().step->next == nullptr) {
      leave();
      if (frames_.empty()) {
        result_ = std::move(value);
        return;
      }
      checked(value);
    }
    const Step& step = *frames_.back().step;
    slot(step.result) = std::move(value);
    frames_.back().step = step.next;
  }

  const ObjectRef& checked(const ObjectRef& value) const {
    const Step& step = *frames_.back().step;
    check_sizes(value, step.function->type_of(step.binding->result));
    return value;
  }

  void enter(const Routine& routine, std::span<ObjectRef> arguments) {
    if (!frames_.empty() && frames_.back().step->next == nullptr) leave();
    if (std::cmp_greater_equal(frames_.size(), state_.options.max_call_depth))
      fail_call_depth(state_.options.max_call_depth);
    const size_t first_slot = slots_.size();
    slots_.resize(first_slot + routine.slot_count);
    frames_.push_back({routine.first, first_slot});
    std::ranges::move(arguments, slots_.data() + first_slot);
  }

  void leave() {
    slots_.resize(frames_.back().first_slot);
    frames_.pop_back();
  }

  void apply() {
    const ObjectRef& closure = operands_[0];
    if (const auto* host = closure.as<HostFunction>()) {
      ObjectRef result = host->call(std::span(operands_).subspan(1));
      if (!frames_.empty()) return give(checked(result));
      result_ = std::move(result);
      return;
    }
    const InterpreterClosure* body = body_of(closure);
    if (body == nullptr || body->routine.owner_before(state_.routines) ||
        state_.routines.owner_before(body->routine)) {
      fail("only a closure that this interpreter returned can be called");
    }
    const Routine& routine = *body->routine;
    const auto arguments = std::span(operands_).subspan(1);
    if (arguments.size() != routine.parameters.size()) {
      fail("the closure takes {} arguments, but is given {}", routine.parameters.size(), arguments.size());
    }
    for (size_t i = 0; i < arguments.size(); ++i) check_sizes(arguments[i], routine.parameters[i].type);
    enter(routine, arguments);
    for (size_t i = 0; i < routine.captures.size(); ++i) slot(routine.captures[i]) = body->environment[i];
    if (routine.self >= 0) slot(routine.self) = closure;
  }

  void choose_clause(const Step& step, const node::Match& match) {
    for (size_t i = 0; i < match.clauses.size(); ++i) {
      const Pattern& pattern = match.clauses[i].pattern;
      if (!matches(pattern, operands_[0])) continue;
      const int* variable = step.arms[i].variables.data();
      bind(pattern, operands_[0], variable);
      frames_.back().step = step.arms[i].first;
      return;
    }
    fail("no clause of the match fits the value");
  }

  bool matches(const Pattern& pattern, const ObjectRef& value) const {
    if (pattern.kind == Pattern::Kind::Constructor &&
        std::cmp_not_equal(value.as<ADT>()->tag(), state_.module.tag_of(pattern.constructor))) {
      return false;
    }
    for (size_t i = 0; i < pattern.fields.size(); ++i) {
      if (!matches(pattern.fields[i], value.as<ADT>()->field(i))) return false;
    }
    return true;
  }

  void bind(const Pattern& pattern, const ObjectRef& value, const int*& variable) {
    if (pattern.kind == Pattern::Kind::Variable) {
      check_sizes(value, frames_.back().step->function->type_of(pattern.variable));
      slot(*variable++) = value;
    }
    for (size_t i = 0; i < pattern.fields.size(); ++i)
      bind(pattern.fields[i], value.as<ADT>()->field(i), variable);
  }

  /// The values of the symbols that the running step uses.
  SymbolMap symbols(const Step& step) const {
    return [this, &step](const Dim& symbol) {
      const auto from_end = step.symbols.end() - std::ranges::find(step.symbols, symbol);
      return std::optional<Dim>(integer_in(*(operands_.end() - from_end)));
    };
  }

  [[noreturn]] void fail_with(const Step& step, const Message& message) const {
    throw Error(to_string(substitute(message, symbols(step))));
  }

  std::span<const NDArray> gather_tensors(const Step& step) {
    tensors_.clear();
    for (size_t i = 0; i < step.binding->args.size(); ++i) tensors_.emplace_back(std::move(operands_[i]));
    return tensors_;
  }

  PreparedOp& prepare(const Step& step, const node::OpCall& call) {
    Fingerprint key = step.fingerprint;
    for (const NDArray& input : gather_tensors(step)) {
      key.add(static_cast<uint64_t>(input.dtype()) << 32 | input.rank());
      for (const int64_t size : input.shape()) key.add(static_cast<uint64_t>(size));
    }
    for (size_t i = tensors_.size(); i < operands_.size(); ++i)
      key.add(static_cast<uint64_t>(integer_in(operands_[i])));
    if (const auto found = state_.prepared.find(key); found != state_.prepared.end()) return found->second;
    if (state_.prepared.size() == kMaxPrepared) state_.prepared.clear();
    return state_.prepared.try_emplace(key, *call.op, tensors_, substitute(call.attrs, symbols(step)))
        .first->second;
  }

  void give_tensors(std::span<NDArray> outputs) {
    tensors_.clear();
    const Ref<ADT> tuple = outputs.size() == 1 ? nullptr : ADT::allocate(kTupleTag, outputs.size());
    if (tuple) std::ranges::move(outputs, tuple->fields().begin());
    give(tuple ? ObjectRef(tuple) : std::move(outputs[0]));
  }

  void check_time() {
    if (state_.cancelled || state_.cancelled_for_good) throw Cancelled("the run was cancelled");
    const double limit = state_.options.timeout_seconds;
    if (limit <= 0 || ++steps_ % kStepsBetweenClockReadings != 0) return;
    if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() > limit) {
      throw Cancelled(fmt::format("the timeout of {:g} s is exceeded", limit));
    }
  }

  std::string report(const Error& error) const {
    FailureReport report;
    for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) report.add_frame(frame->step);
    return report.describe(error.what(),
                           [](const void* step) { return calls_at(*static_cast<const Step*>(step)); });
  }

  State& state_;
  StandardFloatMode float_mode_;
  MemoryBudget::Scope charged_;
  std::vector<Frame, BudgetAllocator<Frame>> frames_;
  std::vector<ObjectRef, BudgetAllocator<ObjectRef>> slots_;
  /// Of the running step.
  std::vector<ObjectRef> operands_;
  std::vector<NDArray> tensors_;
  ObjectRef result_;
  uint64_t steps_ = 0;
  const Poll poll_ = [this] { check_time(); };
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

Interpreter::Interpreter(const Module& module, const RunOptions& options)
    : state_(new State{module, options, std::make_shared<const Routines>(module),
                       MemoryBudget(options.max_memory)}) {}

Interpreter::~Interpreter() = default;

ObjectRef Interpreter::call(FunctionId function, std::span<const ObjectRef> arguments) {
  Run run(*state_);
  const Function& callee = state_->module.functions[function];
  std::vector<ObjectRef> declared(arguments.begin(), arguments.end());
  for (size_t i = 0; callee.has_loose_inputs && i < declared.size(); ++i) {
    const auto* tensor = callee.parameters[i].type.as<TensorType>();
    if (tensor != nullptr && tensor->rank() == 0) declared[i] = as_scalar(declared[i]);
  }
  return run.call(run.close(state_->routines->all[function]), declared);
}

ObjectRef Interpreter::call_closure(const ObjectRef& closure, std::span<const ObjectRef> arguments) {
  return Run(*state_).call(closure, arguments);
}

void Interpreter::cancel() noexcept { state_->cancelled = true; }

void Interpreter::cancel_for_good() noexcept { state_->cancelled_for_good = true; }

size_t Interpreter::peak_memory() const { return state_->budget.peak(); }

}  // namespace relay::compiler
