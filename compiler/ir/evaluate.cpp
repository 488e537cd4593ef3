#include "compiler/ir/evaluate.h"

#include <algorithm>
#include <map>

#include "compiler/ir/expand.h"
#include "compiler/ir/kernel_call.h"

namespace relay::compiler {
namespace {

constexpr int64_t kLanes = 256;
/// The work that folding may do: this much, and this much more for each element of the inputs.
constexpr int64_t kFreeFoldingWork = int64_t{1} << 22;
constexpr int64_t kFoldingWorkPerElement = 1024;

std::vector<int64_t> known_sizes(std::span<const Dim> shape) {
  auto sizes = constant_shape(shape);
  if (!sizes) internal_error("a tensor is evaluated before its sizes are known");
  return *std::move(sizes);
}

NDArray allocate(DType dtype, std::span<const Dim> shape) {
  return NDArray::empty(dtype, known_sizes(shape));
}

/// A map's value and its loops, in an evaluator.
struct PreparedMap {
  PreparedMap(ExprEvaluator& evaluator, const MapKernel& map) : value(evaluator.prepare(map.value)) {
    for (const Dim& symbol : map.loops) loops.push_back(evaluator.prepare(Expr(symbol)));
  }

  ExprEvaluator::Handle value;
  std::vector<ExprEvaluator::Handle> loops;
};

void fill(ExprEvaluator& evaluator, const PreparedMap& map, const NDArray& result) {
  const std::span<const int64_t> shape = result.shape();
  for (int64_t start = 0; start < result.size(); start += kLanes) {
    const int count = static_cast<int>(std::min(kLanes, result.size() - start));
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      Scalar* lanes = evaluator.input(map.loops[axis]).data();
      int64_t index = start / stride % shape[axis];
      for (int64_t lane = 0, run = stride - start % stride; lane < count; lane += run, run = stride) {
        std::fill_n(lanes + lane, std::min(run, count - lane), Scalar{.bits = index});
        if (++index == shape[axis]) index = 0;
      }
    }
    int64_t offset = start;
    for (const Scalar element : evaluator.evaluate(map.value, count))
      write_element(result.data(), result.dtype(), offset++, element);
  }
}

/// Runs statements, one point at a time.
class LoopRunner {
 public:
  LoopRunner(ExprEvaluator& evaluator, std::span<const NDArray> buffers)
      : evaluator_(evaluator), buffers_(buffers) {}

  void run(const Statements& statements) {
    for (const Statement& statement : statements)
      std::visit([&](const auto& kind) { run(kind); }, statement.node);
  }

 private:
  Scalar value(const Expr& expr) { return evaluator_.evaluate(evaluator_.prepare(expr), 1)[0]; }
  void set(const Expr& leaf, Scalar scalar) { evaluator_.input(evaluator_.prepare(leaf))[0] = scalar; }

  void run(const ForLoop& loop) {
    const int64_t extent = value(loop.extent).bits;
    const Expr index = loop.index;
    // Variables are private to each turn of a parallel loop.
    std::vector<std::pair<Expr, Scalar>> before;
    if (loop.kind == LoopKind::Parallel) {
      for (const auto& [slot, variable] : variables_) before.emplace_back(variable, value(variable));
    }
    for (int64_t turn = 0; turn < extent; ++turn) {
      evaluator_.spend(1);
      set(index, {.bits = turn});
      run(loop.body);
      for (const auto& [variable, scalar] : before) set(variable, scalar);
    }
  }

  void run(const WhileLoop& loop) {
    while (value(loop.condition).bits != 0) run(loop.body);
  }

  void run(const Conditional& choice) {
    run(value(choice.condition).bits != 0 ? choice.then : choice.otherwise);
  }

  void run(const Store& store) {
    const NDArray& buffer = buffers_[store.buffer];
    int64_t offset = 0;
    for (size_t axis = 0; axis < store.indices.size(); ++axis) {
      offset = (axis == 0 ? 0 : offset * buffer.shape()[axis]) + value(store.indices[axis]).bits;
    }
    ensure(offset >= 0 && offset < buffer.size(), "an operator writes outside a tensor");
    write_element(buffer.data(), buffer.dtype(), offset, value(store.value));
  }

  void run(const Assignment& assignment) {
    Expr& variable = variables_[assignment.variable];
    if (!variable.defined()) variable = Expr::variable(assignment.value.dtype(), assignment.variable);
    set(variable, value(assignment.value));
  }

  void run(const Assertion& assertion) {
    if (value(assertion.condition).bits == 0) fail("{}", assertion.message);
  }

  ExprEvaluator& evaluator_;
  std::span<const NDArray> buffers_;
  std::map<int, Expr> variables_;
};

int lanes_for(const NDArray& result) {
  return static_cast<int>(std::clamp<int64_t>(result.size(), 1, kLanes));
}

}  // namespace

struct PreparedOp::State {
  const Op& op;
  Attrs attrs;
  Expansion meaning;
  std::vector<int64_t> shape;
  std::optional<ExprEvaluator> evaluator;
  std::optional<PreparedMap> map;
  std::vector<NDArray> outputs;
};

PreparedOp::PreparedOp(const Op& op, std::span<const NDArray> inputs, Attrs attrs)
    : state_(new State{op, std::move(attrs)}) {
  std::vector<TensorType> types;
  for (const NDArray& input : inputs) types.push_back({input.dtype(), to_shape(input.shape())});
  state_->meaning = expand(op, types, state_->attrs);
  if (state_->meaning.tensor) state_->shape = known_sizes(state_->meaning.tensor->shape);
}

PreparedOp::~PreparedOp() = default;

std::span<NDArray> PreparedOp::operator()(std::span<const NDArray> inputs, const Poll& poll) {
  auto& [op, attrs, meaning, shape, evaluator, map, outputs] = *state_;
  if (meaning.kernel) return outputs = evaluate_kernel(*meaning.kernel, inputs, {}, poll);
  outputs.assign(
      1, meaning.is_reshape ? inputs[0].reshaped(shape) : NDArray::empty(meaning.tensor->dtype, shape));
  NDArray& result = outputs[0];
  if (meaning.is_reshape || result.size() == 0 || (op.evaluation && op.evaluation(inputs, attrs, result)))
    return outputs;
  if (!map)
    map.emplace(evaluator.emplace(inputs, lanes_for(result)), MapKernel{meaning.loops, meaning.element});
  evaluator->set_buffers(inputs);
  evaluator->set_poll(poll);
  fill(*evaluator, *map, result);
  return outputs;
}

std::vector<NDArray> evaluate_op(const Op& op, std::span<const NDArray> inputs, const Attrs& attrs) {
  PreparedOp prepared(op, inputs, attrs);
  int64_t work_left = kFreeFoldingWork;
  for (const NDArray& input : inputs) work_left += kFoldingWorkPerElement * input.size();
  const std::span<NDArray> outputs = prepared(inputs, [&] {
    work_left -= kWorkBetweenPolls;
    if (work_left < 0) fail("{} is too much work to fold", op.name);
  });
  return {outputs.begin(), outputs.end()};
}

std::vector<NDArray> evaluate_kernel(const Kernel& kernel, std::span<const NDArray> inputs,
                                     std::span<const int64_t> sizes, const Poll& poll) {
  const Shape values = to_shape(sizes);
  const SymbolMap given = size_map(kernel, values);
  std::vector<NDArray> outputs;
  for (int slot = kernel.input_count; slot < std::ssize(kernel.buffers); ++slot) {
    const Buffer& buffer = kernel.buffers[slot];
    const std::optional<int> updated = kernel.input_updated_by(slot);
    outputs.push_back(updated ? inputs[*updated].clone()
                              : allocate(buffer.dtype, substitute(buffer.shape, given)));
  }
  std::vector<NDArray> buffers(inputs.begin(), inputs.end());
  buffers.insert(buffers.end(), outputs.begin(), outputs.end());
  const auto* nest = std::get_if<LoopNest>(&kernel.body);
  for (size_t i = 0; nest != nullptr && i < nest->temporaries.size(); ++i) {
    const Buffer& buffer = nest->temporaries[i].buffer;
    buffers.push_back(allocate(buffer.dtype, substitute(buffer.shape, given)));
  }

  ExprEvaluator evaluator(buffers, nest != nullptr ? 1 : lanes_for(outputs[0]));
  evaluator.set_poll(poll);
  for (size_t i = 0; i < sizes.size(); ++i) {
    std::ranges::fill(evaluator.input(evaluator.prepare(Expr(kernel.sizes[i]))), Scalar{.bits = sizes[i]});
  }
  if (nest != nullptr) {
    LoopRunner(evaluator, buffers).run(nest->body);
  } else {
    fill(evaluator, {evaluator, std::get<MapKernel>(kernel.body)}, outputs[0]);
  }
  return outputs;
}

}  // namespace relay::compiler
