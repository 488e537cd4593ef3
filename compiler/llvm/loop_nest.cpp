// A loop nest, as a user's kernel or an operator such as sorting writes it. Statements are emitted one for
// one.
//
//   the outermost parallel loop:  in parallel, for each range of its turns, if the work pays for threads
//   a vector loop:                for each vector of its turns, with branches as masks, where that is safe
//   any other loop:               as written, polling for cancellation if it may be long

#include <set>

#include "compiler/llvm/builder/unit.h"
#include "compiler/llvm/expr/costs.h"
#include "compiler/llvm/generators.h"
#include "compiler/support/overloaded.h"
#include "runtime/kernel_abi.h"

namespace relay::compiler::codegen {

namespace {

/// An innermost loop that cannot be longer than this does not poll for cancellation.
constexpr int64_t kUnpolledTurns = 1 << 16;
/// Stands for the turns of a loop whose length is unknown when threads are chosen.
constexpr double kGuessedTurns = 16;
constexpr int64_t kAlignment = 64;
/// More than any machine has; it keeps the sum of the temporaries' sizes from overflowing.
constexpr double kMaxTemporaryBytes = 0x1p46;

/// The variable of each assignment.
std::multiset<int> assignments_in(const Statements& statements) {
  std::multiset<int> variables;
  for_each_statement(statements, [&](const Statement& statement) {
    if (const auto* assignment = std::get_if<Assignment>(&statement.node))
      variables.insert(assignment->variable);
  });
  return variables;
}

bool has_loops(const Statements& statements) {
  bool found = false;
  for_each_statement(statements, [&](const Statement& statement) {
    found = found || std::holds_alternative<ForLoop>(statement.node) ||
            std::holds_alternative<WhileLoop>(statement.node);
  });
  return found;
}

class NestEmitter {
 public:
  NestEmitter(Scope& scope, const LoopNest& nest)
      : code_(scope.code()), nest_(nest), assignments_(assignments_in(nest.body)) {
    for (const LocalVariable& variable : nest.variables) variables_.emplace_back(Value::zero(variable.dtype));
    allocate_temporaries(scope);
  }

  void emit(Scope& scope, const Statements& statements) {
    for (const Statement& statement : statements) {
      std::visit([&](const auto& node) { emit(scope, node); }, statement.node);
    }
  }

 private:
  /// Where a temporary starts in scratch, and how far apart the workers' copies are, in bytes.
  struct Placement {
    Value offset;
    Value stride;
  };

  void allocate_temporaries(Scope& scope) {
    if (nest_.temporaries.empty()) return;
    Value total = 0;
    for (const LoopNest::Temporary& temporary : nest_.temporaries) {
      const Value copies = temporary.per_worker ? thread_count() : 1;
      Value size = Value::number(DType::Float64, size_of(temporary.buffer.dtype));
      for (const Dim& extent : temporary.buffer.shape)
        size = size * cast(DType::Float64, max(scope.emit(extent), 0));
      exit_if(~(size < kMaxTemporaryBytes / cast(DType::Float64, copies)), int64_t{kKernelOutOfMemory});
      const Value bytes = ceil_div(cast(DType::Int64, size), kAlignment) * kAlignment;
      placements_.push_back({total, temporary.per_worker ? bytes : 0});
      total = total + bytes * copies;
    }
    scratch_ = scratch(DType::UInt8, total);
    use_temporaries_of(0);
  }

  void use_temporaries_of(Value worker) {
    for (size_t i = 0; i < placements_.size(); ++i) {
      const Pointer first = scratch_ + (placements_[i].offset + placements_[i].stride * worker);
      code_.set_buffer(static_cast<int>(code_.kernel().buffers.size() + i),
                       first.as(nest_.temporaries[i].buffer.dtype));
    }
  }

  /// Gives a statement's own scope the values that the variables in `expr` have now.
  void read_variables(Scope& statement, const Expr& expr) {
    for (const InputId input : code_.dependencies().of(expr)) {
      if (input < variable_input(0)) continue;
      const auto slot = static_cast<int>(input - variable_input(0));
      statement.bind_variable(slot, variables_[slot].get());
    }
  }

  Value evaluate(Scope& scope, const Expr& expr) {
    Scope statement(scope);
    read_variables(statement, expr);
    return statement.emit(expr);
  }

  void emit(Scope& scope, const Store& store) {
    const Expr offset = element_offset(code_.kernel(), store.buffer, store.indices);
    Scope statement(scope);
    for (const Expr& index : store.indices) read_variables(statement, index);
    read_variables(statement, store.value);
    for (const Expr& index : store.indices) statement.hoist(index);
    statement.store(store.buffer, offset, statement.emit(store.value));
  }

  void emit(Scope& scope, const Assignment& assignment) {
    const Variable& variable = variables_[assignment.variable];
    const Value value = evaluate(scope, assignment.value);
    variable.set(scope.mask().defined() ? select(scope.mask(), value, variable.get()) : value);
  }

  void emit(Scope& scope, const Assertion& assertion) {
    const Value fails = ~cast(DType::Bool, evaluate(scope, assertion.condition));
    exit_if(any_lane(both(scope.mask(), fails)), code_.status_of(assertion.message));
  }

  void emit(Scope& scope, const Conditional& conditional) {
    const Value condition = cast(DType::Bool, evaluate(scope, conditional.condition));
    if (condition.lanes() == 1) {
      return when(
          condition, [&] { emit(scope, conditional.then); }, [&] { emit(scope, conditional.otherwise); });
    }
    const auto side = [&](Value taken, const Statements& statements) {
      Scope inside(scope);
      inside.restrict_lanes(taken);
      when(any_lane(inside.mask()), [&] { emit(inside, statements); });
    };
    side(condition, conditional.then);
    side(~condition, conditional.otherwise);
  }

  void emit(Scope& scope, const WhileLoop& node) {
    while_loop([&] { return cast(DType::Bool, evaluate(scope, node.condition)); },
               [&] {
                 exit_if_cancelled();
                 emit(scope, node.body);
               });
  }

  void emit(Scope& scope, const ForLoop& node) {
    const Value extent = cast(DType::Int64, evaluate(scope, node.extent));
    if (scope.lanes() > 1 || node.kind == LoopKind::Serial) return emit_turns(scope, node, 0, extent, [] {});
    if (node.kind == LoopKind::Parallel) return emit_parallel(scope, node, extent);
    if (!can_vectorize(node)) return emit_turns(scope, node, 0, extent, [] {});

    const int lanes = code_.target().lanes;
    const std::vector<Variable> outer = variables_;
    vector_loop(0, extent, lanes, [&](Value first, Value mask) {
      poll_in(node);
      for (const int slot : assignments_in(node.body)) {
        variables_[slot] = Variable(Value::zero(nest_.variables[slot].dtype, lanes));
      }
      Scope inside(scope);
      emit(inside.bind_lanes(node.index, first, lanes, mask), node.body);
    });
    variables_ = outer;
  }

  void poll_in(const ForLoop& node) {
    const Dim* extent = node.extent.as_dim();
    if (extent == nullptr || extent->bounds().high > kUnpolledTurns || has_loops(node.body))
      exit_if_cancelled();
  }

  void emit_turns(Scope& scope, const ForLoop& node, Value begin, Value end, const Body& start_turn) {
    loop(begin, end, 1, [&](Value index) {
      poll_in(node);
      start_turn();
      Scope inside(scope);
      emit(inside.bind(node.index, index), node.body);
    });
  }

  void emit_parallel(Scope& scope, const ForLoop& node, Value extent) {
    const std::vector<Variable> outer = variables_;
    std::vector<Value> before;
    for (const Variable& variable : outer) before.push_back(variable.get());
    const auto make_variables_private = [&] {
      for (size_t slot = 0; slot < before.size(); ++slot) variables_[slot] = Variable(before[slot]);
    };

    if (is_in_parallel_) {
      emit_turns(scope, node, 0, extent, make_variables_private);
    } else {
      Scope sizes(scope);
      const Value cycles = cast(DType::Int64, cast(DType::Float64, extent) * cycles_of(sizes, node.body));
      is_in_parallel_ = true;
      parallel_ranges(extent, cycles, [&](Value begin, Value end, Value worker) {
        use_temporaries_of(worker);
        emit_turns(scope, node, begin, end, make_variables_private);
      });
      is_in_parallel_ = false;
      use_temporaries_of(0);
    }
    variables_ = outer;
  }

  /// Whether lanes can run the turns in step: they own the variables that they assign, agree on the length of
  /// inner loops, and store apart.
  bool can_vectorize(const ForLoop& node) {
    if (!node.index.is_symbol()) return false;
    Dependencies& dependencies = code_.dependencies();
    const std::multiset<int> assigned = assignments_in(node.body);
    const auto varies = [&](const Expr& expr) {
      return dependencies.uses(expr, node.index) ||
             std::any_of(assigned.begin(), assigned.end(),
                         [&](int slot) { return contains(dependencies.of(expr), variable_input(slot)); });
    };
    bool can = std::all_of(assigned.begin(), assigned.end(),
                           [&](int slot) { return assigned.count(slot) == assignments_.count(slot); });
    for_each_statement(node.body, [&](const Statement& statement) {
      if (std::holds_alternative<WhileLoop>(statement.node)) can = false;
      if (const auto* inner = std::get_if<ForLoop>(&statement.node)) {
        can = can && inner->kind != LoopKind::Parallel && !varies(inner->extent);
      }
      if (const auto* store = std::get_if<Store>(&statement.node)) {
        const Expr offset = element_offset(code_.kernel(), store->buffer, store->indices);
        const bool is_temporary = store->buffer >= std::ssize(code_.kernel().buffers);
        can = can && varies(offset) &&
              (!is_temporary || dependencies.stride(offset, node.index).value_or(0) != Dim(0));
      }
    });
    return can;
  }

  /// A rough time for the statements, as a float64.
  Value cycles_of(Scope& scope, const Statements& statements) {
    const auto of_expr = [&](const Expr& expr) {
      Value cycles = 1.0;
      walk_down(expr, [&](const Expr& node) {
        const bool reduces = node->kind == ExprKind::Reduce;
        const double cost = Costs(code_).of_node(node, {});
        cycles = cycles + (reduces ? turns_of(scope, node->operands[0]) *
                                         (cost / static_cast<double>(estimate_extent(node)))
                                   : cost);
        return !reduces;
      });
      return cycles;
    };
    Value total = 0.0;
    for (const Statement& statement : statements) {
      total = total + std::visit(Overloaded{[&](const ForLoop& node) {
                                              const Value turn = cycles_of(scope, node.body);
                                              return turns_of(scope, node.extent) * turn;
                                            },
                                            [&](const WhileLoop& node) {
                                              return cycles_of(scope, node.body) * kGuessedTurns;
                                            },
                                            [&](const Conditional& node) {
                                              const Value then = cycles_of(scope, node.then);
                                              return max(then, cycles_of(scope, node.otherwise));
                                            },
                                            [&](const Assertion& node) { return of_expr(node.condition); },
                                            [&](const auto& node) { return of_expr(node.value); }},
                                 statement.node);
    }
    return total;
  }

  Value turns_of(Scope& scope, const Expr& extent) {
    const Dim* dim = extent.as_dim();
    if (dim == nullptr) return kGuessedTurns;
    return cast(DType::Float64, code_.is_known_on_entry(*dim) ? scope.emit(*dim) : estimate(*dim));
  }

  KernelCode& code_;
  const LoopNest& nest_;
  std::multiset<int> assignments_;
  std::vector<Variable> variables_;
  Pointer scratch_;
  std::vector<Placement> placements_;
  bool is_in_parallel_ = false;
};

}  // namespace

void generate(Scope& scope, const LoopNest& nest) {
  if (nest.is_all_or_nothing) Unit::current().run_to_the_end();
  NestEmitter(scope, nest).emit(scope, nest.body);
}

}  // namespace relay::compiler::codegen
