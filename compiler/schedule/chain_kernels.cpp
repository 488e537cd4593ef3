#include "compiler/schedule/chain_kernels.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/schedule/plan.h"
#include "compiler/schedule/unit_grid.h"

namespace relay::compiler {
namespace {

using SharedKernel = std::shared_ptr<const Kernel>;

constexpr int64_t kMinLinkBytes = 3 << 19;

int64_t typical_bytes(const Buffer& buffer, const Kernel& kernel) {
  return typical(product(buffer.shape), kernel) * size_of(buffer.dtype);
}

/// Whether its generator can compute some of the rows alone.
bool takes_bands(const Kernel& kernel) {
  if (!kernel.schedule) return false;
  if (const auto* depthwise = std::get_if<DepthwiseSchedule>(kernel.schedule.get())) return depthwise->packed;
  const auto* schedule = std::get_if<ProductSchedule>(kernel.schedule.get());
  if (schedule == nullptr || !schedule->packing || schedule->block_kernel || !is_contraction(kernel))
    return false;
  const ProductShape shape(kernel);
  return product(extents_of(shape.batch)) == Dim(1) &&
         (!schedule->tile.micro_kernel.unit || UnitGrid(kernel, shape).is_plain());
}

/// Whether the second reads the first's rows whole and in order, each band of its own from a band of them.
bool links_by_rows(const Kernel& first, const Kernel& second) {
  const auto* made = std::get_if<ConvolutionKernel>(&first.body);
  const auto* product = std::get_if<MatMulKernel>(&first.body);
  const Dim& row = made ? made->pixel : product->row;
  const Dim& column = made ? made->channel : product->column;
  if ((made ? made->epilogue : product->epilogue).offset != row * column.extent() + column ||
      std::holds_alternative<DepthwiseSchedule>(*first.schedule) || (made && !made->depthwise.empty()))
    return false;
  if (const auto* matmul = std::get_if<MatMulKernel>(&second.body)) {
    return matmul->row.extent() == row.extent() && matmul->depth.extent() == column.extent() &&
           matmul->left.offset == matmul->row * column.extent() + matmul->depth;
  }
  const auto& convolution = std::get<ConvolutionKernel>(second.body);
  const bool has_lines =
      convolution.axes.size() > 1 &&
      (!convolution.depthwise.empty() || std::holds_alternative<DepthwiseSchedule>(*second.schedule));
  return column.extent() == convolution.input_channels &&
         (has_lines || (convolution.depthwise.empty() && UnitGrid(second, ProductShape(second)).is_plain() &&
                        !std::holds_alternative<DepthwiseSchedule>(*second.schedule)));
}

bool gains_from_chaining(const Kernel& first, const Kernel& second, const Target& target) {
  const int64_t cache_bytes = target.core.second_level.bytes;
  const int64_t link_bytes = typical_bytes(first.outputs()[0], first);
  const int64_t weight_bytes =
      typical_bytes(first.buffers[1], first) + typical_bytes(second.buffers[1], second);
  const int64_t other_bytes =
      typical_bytes(first.buffers[0], first) + typical_bytes(second.outputs()[0], second);
  return link_bytes >= kMinLinkBytes && link_bytes >= 2 * chain_band_bytes(target) &&
         link_bytes >= other_bytes && weight_bytes <= cache_bytes / 6;
}

SharedKernel chain_of(const SharedKernel& first, const SharedKernel& second) {
  Kernel chain = {.name = first->name + "+" + second->name,
                  .operators = first->operators,
                  .buffers = {first->inputs().begin(), first->inputs().end()},
                  .input_count = first->input_count + second->input_count - 1,
                  .sizes = first->sizes,
                  .body = ChainKernel{first, second}};
  chain.operators.insert(chain.operators.end(), second->operators.begin(), second->operators.end());
  chain.buffers.insert(chain.buffers.end(), second->buffers.begin() + 1, second->buffers.end());
  chain.buffers.push_back(first->outputs()[0]);
  for (const Dim& size : second->sizes) collect_symbols(size, chain.sizes);
  return std::make_shared<const Kernel>(std::move(chain));
}

class Chainer {
 public:
  Chainer(Function& function, TargetVariants& variants, const Target& target)
      : function_(function), uses_(count_uses(function)), variants_(variants), target_(target) {}

  void chain(Block& block) {
    std::vector<Binding> bindings;
    // The last call of a kernel, while only constants, checks, sizes and views of its result have come after
    // it.
    std::optional<size_t> producer;
    Value link;
    for (Binding& binding : block.bindings) {
      for_each_block(binding, [&](Block& inner) { chain(inner); });
      const bool reads_link =
          producer && !binding.args.empty() && binding.args[0] == link && uses_[link.id] == 1;
      if (reads_link && binding.as<node::CallTir>() && join(bindings, *producer, binding)) {
        producer.reset();
        continue;
      }
      if (binding.as<node::CallTir>() || (reads_link && as_op(binding, CoreOp::Reshape))) {
        if (binding.as<node::CallTir>()) producer = bindings.size();
        link = binding.result;
      } else if (!binding.as<node::Constant>() && binding.result) {
        producer.reset();
      }
      bindings.push_back(std::move(binding));
    }
    block.bindings = std::move(bindings);
  }

 private:
  /// Appends the chain's call. The first call is then dead.
  bool join(std::vector<Binding>& bindings, size_t producer, const Binding& second) {
    const Binding first = bindings[producer];
    const auto firsts = variants_.kernels.find(first.as<node::CallTir>()->kernel.get());
    const auto seconds = variants_.kernels.find(second.as<node::CallTir>()->kernel.get());
    if (firsts == variants_.kernels.end() || seconds == variants_.kernels.end()) return false;
    std::vector<SharedKernel> chains;
    for (size_t i = 0; i < firsts->second.size(); ++i) {
      const Kernel& before = *firsts->second[i];
      const Kernel& after = *seconds->second[i];
      if (!takes_bands(before) || !takes_bands(after) || !links_by_rows(before, after) ||
          (i == 0 && !gains_from_chaining(before, after, target_)))
        return false;
      chains.push_back(chain_of(firsts->second[i], seconds->second[i]));
    }

    std::vector<Value> args = first.args;
    args.insert(args.end(), second.args.begin() + 1, second.args.end());
    const Value both = function_.add_value(
        TupleType{{function_.type_of(second.result), function_.type_of(first.result)}}, {});
    bindings.push_back({both, node::CallTir{chains[0], chains[0]->sizes}, std::move(args),
                        fused_with(first.location, {&second.location, 1}), first.origin});
    bindings.push_back({second.result, node::Project{0}, {both}, second.location});
    variants_.kernels.emplace(chains[0].get(), chains);
    return true;
  }

  Function& function_;
  const std::vector<int> uses_;
  TargetVariants& variants_;
  const Target& target_;
};

}  // namespace

void chain_kernels(Module& module, TargetVariants& variants, const Target& target) {
  for (Function& function : module.functions) Chainer(function, variants, target).chain(function.body);
}

}  // namespace relay::compiler
