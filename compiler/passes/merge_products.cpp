#include "compiler/passes/merge_products.h"

#include <algorithm>
#include <deque>
#include <map>

#include "compiler/ir/var.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/joined_weights.h"
#include "compiler/passes/narrow_constant.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/share.h"
#include "compiler/passes/strided_readers.h"

namespace relay::compiler {
namespace {

/// More would save little, and keep the results of distant layers alive.
constexpr size_t kMaxMerged = 4;
/// Rows that are a multiple of this many floats apart compete for the same places in a first-level cache.
constexpr int64_t kConflictingStride = 1024;

struct Merged;

/// A matrix of weights, wherever in the module it is multiplied by.
struct Weights {
  NDArray plain;
  std::optional<NarrowConstant> narrow;
  int64_t columns = 0;
  /// The left operands of its products, in order.
  Fingerprint partners;
  /// Whether its first product outside a fallback can be merged at no cost. The others follow that one.
  std::optional<bool> pays;
  const Merged* merged = nullptr;
  int64_t first_column = 0;
};

/// Several matrices side by side.
struct Merged {
  StoredWeights stored;
  /// Set if they are quantised.
  std::optional<NarrowConstant> narrow;
};

/// A float32 product by a matrix of weights, with the addition of its bias if it has one.
struct Product {
  const Block* block;
  const Binding* binding;
  Weights* weights;
  NDArray bias;
  Value result;
};

class MergePlanner {
 public:
  explicit MergePlanner(const Module& module) : products_(module.functions.size()) {
    for (size_t id = 0; id < module.functions.size(); ++id) {
      if (has_binding(module.functions[id], is_heavy_call)) find_products(module, id);
    }
    std::unordered_map<Fingerprint, std::vector<Weights*>, Fingerprint::Hash> siblings;
    for (Weights& weights : weights_) {
      if (weights.pays.value_or(false)) siblings[weights.partners].push_back(&weights);
    }
    for (const auto& [partners, all] : siblings) {
      for (size_t first = 0; first + 1 < all.size(); first += kMaxMerged)
        merge(std::span(all).subspan(first, std::min(kMaxMerged, all.size() - first)));
    }
  }

  std::vector<Product> merged_products(size_t function) const {
    std::vector<Product> products = products_[function];
    std::erase_if(products, [](const Product& product) { return product.weights->merged == nullptr; });
    return products;
  }

 private:
  void find_products(const Module& module, size_t id) {
    const Function& function = module.functions[id];
    const fusion::Graph graph(module, function);
    std::unordered_map<const Block*, uint64_t> block_numbers;
    for_each_binding(function.body, [&](const Binding& binding) {
      if (as_op(binding, CoreOp::MatMul) == nullptr) return;
      Weights* weights = weights_of(graph, binding);
      if (weights == nullptr) return;
      Product product = {graph[binding.result].block, &binding, weights, {}, binding.result};
      take_bias(graph, product);
      const uint64_t block = block_numbers.emplace(product.block, block_numbers.size()).first->second;
      weights->partners.add(id).add(block).add(static_cast<uint64_t>(binding.args[0].id));
      if (!weights->pays && !function.is_fallback) weights->pays = is_read_by_strides(graph, product.result);
      products_[id].push_back(std::move(product));
    });
  }

  Weights* weights_of(const fusion::Graph& graph, const Binding& product) {
    const Value right = product.args[1];
    const TensorType& type = graph.type(right);
    if (!graph.is_weights(right) || type.dtype != DType::Float32 || type.rank() != 2 ||
        compiler::product(type.shape) == 0 || graph.type(product.result).dtype != DType::Float32)
      return nullptr;
    Weights found = {
        graph.constant(right),
        as_narrow_constant(*graph[right].binding, [&](Value arg) { return graph.constant(arg); }),
        type.shape[1].constant().value_or(0)};
    Fingerprint key = found.narrow ? fingerprint_of(found.narrow->decoder.attrs) : identity_of(found.plain);
    if (found.narrow) {
      for (const NDArray& input : found.narrow->inputs) key.add(identity_of(input));
    }
    Weights*& known = by_identity_[key];
    if (known == nullptr) known = &weights_.emplace_back(std::move(found));
    return known;
  }

  static void take_bias(const fusion::Graph& graph, Product& product) {
    const fusion::Graph::Vertex& sums = graph[product.result];
    if (sums.escapes || sums.users.size() != 1 || !graph.is_made_by(sums.users[0], CoreOp::Add)) return;
    const Binding& add = *graph[sums.users[0]].binding;
    const NDArray bias = graph.constant(add.args[add.args[0] == product.result ? 1 : 0]);
    const int64_t columns = product.weights->columns;
    if (!bias || bias.rank() == 0 || bias.size() != columns || bias.shape().back() != columns ||
        graph.type(add.result).shape != graph.type(product.result).shape)
      return;
    product.bias = bias;
    product.result = add.result;
  }

  void merge(std::span<Weights* const> siblings) {
    std::vector<Weights*> members;
    std::vector<StoredWeights> parts;
    int64_t columns = 0;
    for (Weights* weights : siblings) {
      StoredWeights part = weights->narrow ? to_stored_weights(*weights->narrow) : weights->plain;
      if (!parts.empty() && !can_join_columns(parts[0], part)) continue;
      parts.push_back(std::move(part));
      members.push_back(weights);
      weights->first_column = std::exchange(columns, columns + weights->columns);
    }
    const bool starts_conflicts =
        columns % kConflictingStride == 0 && members[0]->columns % kConflictingStride != 0;
    if (members.size() < 2 || starts_conflicts) return;
    Merged& merged = merged_.emplace_back(Merged{join_columns(parts)});
    if (merged.stored.quantization) merged.narrow = from_quantized_weights(merged.stored);
    for (Weights* weights : members) weights->merged = &merged;
  }

  std::deque<Weights> weights_;
  std::unordered_map<Fingerprint, Weights*, Fingerprint::Hash> by_identity_;
  std::deque<Merged> merged_;
  /// For each function, in order.
  std::vector<std::vector<Product>> products_;
};

class ProductMerger : public Rewriter {
 public:
  ProductMerger(const Function& source, Builder& builder, const std::vector<Product>& products)
      : Rewriter(source, builder) {
    std::map<std::tuple<const Block*, int, const Merged*>, Family*> by_operands;
    for (const Product& product : products) {
      Family*& family = by_operands[{product.block, product.binding->args[0].id, product.weights->merged}];
      const auto has_same_weights = [&](const Product* other) { return other->weights == product.weights; };
      if (family == nullptr || std::ranges::any_of(family->members, has_same_weights))
        family = &families_.emplace_back();
      family->members.push_back(&product);
      by_result_.emplace(product.result.id, std::pair(family, &product));
    }
  }

 private:
  /// The products that become one.
  struct Family {
    std::vector<const Product*> members;
    Value result;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    const auto found = by_result_.find(binding.result.id);
    if (found == by_result_.end()) return copy(binding, args);
    const auto [family, product] = found->second;
    if (!family->result) family->result = build(*family, *product, binding.origin);
    return Var(b, family->result).slice(-1, product->weights->first_column, product->weights->columns);
  }

  Value build(const Family& family, const Product& first, const Op* origin) {
    const Merged& merged = *first.weights->merged;
    b.set_origin(first.binding->origin);
    std::vector<Location> places;
    for (const Product* member : family.members) places.push_back(member->binding->location);
    b.set_location(fused_with(first.binding->location, places));
    const Value weights = weights_value(merged);
    b.set_name(weights, joined_name(family));
    const Var sums(b, copy(*first.binding, {mapped(first.binding->args[0]), weights}));
    b.set_origin(origin);
    if (std::ranges::none_of(family.members, [](const Product* member) { return bool(member->bias); }))
      return sums;
    NDArray biases = NDArray::empty(DType::Float32, merged.stored.values.shape().last(1));
    // Adding -0 changes no number, not even a zero's sign.
    std::fill_n(biases.data_as<float>(), biases.size(), -0.0F);
    for (const Product* member : family.members) {
      if (!member->bias) continue;
      std::copy_n(member->bias.data_as<float>(), member->bias.size(),
                  biases.data_as<float>() + member->weights->first_column);
    }
    return sums + sums.with(b.constant(std::move(biases)));
  }

  /// Nothing unless all the weights have names.
  std::string joined_name(const Family& family) const {
    std::string joined;
    for (const Product* member : family.members) {
      const std::string& name = source.values[member->binding->args[1].id].name;
      if (name.empty()) return {};
      joined += (joined.empty() ? "" : "+") + name;
    }
    return joined;
  }

  Value weights_value(const Merged& merged) {
    if (!merged.narrow) return core::cast(b, b.constant(merged.stored.values), DType::Float32);
    return build_narrow_constant(b, *merged.narrow);
  }

  std::deque<Family> families_;
  std::unordered_map<int, std::pair<Family*, const Product*>> by_result_;
};

}  // namespace

void merge_products(Module& module) {
  const MergePlanner planner(module);
  for (size_t id = 0; id < module.functions.size(); ++id) {
    const std::vector<Product> products = planner.merged_products(id);
    if (products.empty()) continue;
    Builder builder(module);
    Function rewritten = ProductMerger(module.functions[id], builder, products).rewrite_function();
    module.functions[id] = std::move(rewritten);
  }
}

}  // namespace relay::compiler
