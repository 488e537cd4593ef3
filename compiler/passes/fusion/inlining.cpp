#include "compiler/passes/fusion/inlining.h"

#include <algorithm>
#include <unordered_set>

namespace relay::compiler::fusion {
namespace {

/// Bounds the depth of an expression, and the time that LLVM takes over one kernel.
constexpr size_t kMaxMembers = 40;
/// Storing an element and loading it again costs about this many simple operations.
constexpr double kStoreCost = 6;
/// A reduction that is computed only once or twice is split among threads if it has its own kernel.
constexpr double kFewRows = 4;
constexpr int64_t kWorthThreads = 1 << 15;
/// A shorter row does not fill a vector.
constexpr int64_t kShortestPickedRow = 8;
constexpr size_t kManyTaps = 4;

/// One place where a kernel reads the value.
struct Read {
  Expr load;
  /// The loops that the read stays inside, once it is hoisted out of those that it does not depend on.
  Shape loops;
};

Shape after_hoisting(const Expr& expr, Shape loops) {
  std::vector<Dim> used;
  collect_symbols(expr, used);
  while (!loops.empty() && std::ranges::find(used, loops.back()) == used.end()) loops.pop_back();
  return loops;
}

class ReadFinder {
 public:
  ReadFinder(Value value, std::vector<Read>& reads) : value_(value), reads_(reads) {}

  void search(const Expr& expr, const Shape& loops) {
    if (expr->operands.empty() && expr->kind != ExprKind::Load) return;
    if (!seen_.insert(expr->fingerprint).second) return;
    if (expr->kind == ExprKind::Reduce) {
      Shape inside = after_hoisting(expr, loops);
      search(expr->operands[0], inside);
      inside.push_back(expr->dim);
      search(expr->operands[1], inside);
      return;
    }
    for (const Expr& operand : expr->operands) search(operand, loops);
    if (expr->kind == ExprKind::Load && expr->slot == value_.id)
      reads_.push_back({expr, after_hoisting(expr, loops)});
  }

 private:
  Value value_;
  std::vector<Read>& reads_;
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen_;
};

double points_in(const Shape& loops) {
  // A reduction whose extent comes from data has no bound; it counts as a long one.
  constexpr int64_t kLongest = int64_t{1} << 32;
  double count = 1;
  for (const Dim& loop : loops)
    count *= static_cast<double>(std::clamp<int64_t>(estimate(loop.extent()), 1, kLongest));
  return count;
}

bool has_unknown_count(const Read& read) {
  return std::ranges::any_of(read.loops, [](const Dim& loop) { return !loop.extent().is_constant(); });
}

/// In simple vector operations for each element.
double cost_of(const Expr& element) {
  double cost = 0;
  for_each_node(element, [&](const Expr& node) {
    if (node->kind == ExprKind::Load) {
      cost += is_view(node) ? 0 : 4;
    } else {
      cost += instructions_for(effort_of(node->kind));
    }
  });
  return cost;
}

/// Whether data picks whole rows of the value, as sampling an image picks pixels of many channels, while the
/// rule would gather each element of them by itself.
bool gathers_picked_rows(const Read& read, const Expr& element) {
  if (is_view(read.load)) return false;
  const Dim* along = read.load->operands.back().as_dim();
  if (along == nullptr || std::ranges::find(read.loops, *along) == read.loops.end()) return false;
  return estimate(along->extent()) >= kShortestPickedRow && element->kind == ExprKind::Load &&
         !element->operands.empty() && element->operands.back().as_dim() == nullptr;
}

/// Whether the rule's loads would be gathers where the stored value's would not: when a reshape's div and mod
/// no longer cancel, or when a transpose is read many times over.
bool spoils_vectors(const Graph& graph, const Read& read, const Expr& element, bool repeated) {
  const auto own_offset = offset_of(graph, read.load);
  if (read.loops.empty() || !own_offset) return false;
  const Dim& lane = read.loops.back();
  const auto own_stride = stride_of(*own_offset, lane);
  const bool plain_indices = std::ranges::all_of(
      read.load->operands, [&](const Expr& index) { return stride_of(index->dim, lane).has_value(); });
  bool spoiled = false;
  for_each_node(element, [&](const Expr& node) {
    const auto offset = offset_of(graph, node);
    if (!offset) return;
    const auto stride = stride_of(*offset, lane);
    spoiled = spoiled || (stride ? repeated && own_stride == Dim(1) && stride->bounds().high > 1
                                 : own_stride && !plain_indices);
  });
  return spoiled;
}

/// An attention that computes such a mask itself can skip the keys that it hides.
bool compares_positions(const Expr& element) {
  const bool relates = element->kind == ExprKind::Less || element->kind == ExprKind::Subtract;
  return relates && element->operands[0].dtype() == DType::Int64;
}

bool may_join(const Graph& graph, const Group& group, Value value, bool checks, bool reduces) {
  if (group.members.size() >= kMaxMembers || ((reduces || checks) && !group.is_map())) return false;
  if (!checks || !group.checked) return true;
  const Location& mine = graph[value].binding->location;
  const Location& theirs = graph[group.checked].binding->location;
  return mine.source == theirs.source && mine.line() == theirs.line();
}

}  // namespace

bool inline_if_cheaper(const Graph& graph, Value value, std::span<Group* const> readers) {
  // Softmax relies on its own last axis being the innermost loop.
  if (graph.is_made_by(value, CoreOp::Softmax)) return false;
  const Tensor rule = graph.computed(value);
  const Shape loops = index_symbols(rule.shape);
  const Expr sample = rule.at(point_at(loops));
  const bool reduces = has_node(sample, ExprKind::Reduce);
  const bool checks = has_node(sample, ExprKind::Check);
  const double cost = cost_of(sample);
  const bool each_repeats_it = graph.dequantizes_bytes(value);
  const bool masks_scores =
      compares_positions(sample) && std::ranges::all_of(readers, [&](const Group* group) {
        const auto* attention = std::get_if<AttentionKernel>(&group->body);
        return attention != nullptr && !rule.shape.empty() &&
               rule.shape.back() == attention->position.extent();
      });
  if (cost > 0 && readers.size() > 1 && !each_repeats_it && !masks_scores) return false;

  std::vector<Read> reads;
  for (Group* group : readers) {
    if (!may_join(graph, *group, value, checks, reduces)) return false;
    for (const Group::Site& site : group->sites()) ReadFinder(value, reads).search(*site.expr, site.loops);
  }
  double runs = 0;
  for (const Read& read : reads) runs += points_in(read.loops);
  const double repeats =
      runs / points_in(loops) / (each_repeats_it ? static_cast<double>(readers.size()) : 1);
  // A guess at an unknown size must not make each call decode a whole table, of which it may read little.
  const bool is_guess = graph.is_narrow_constant(value) && std::ranges::any_of(reads, has_unknown_count);
  if (cost * (repeats - 1) > kStoreCost && !is_guess && !masks_scores) return false;
  if (reduces) {
    const bool idles_threads =
        runs < kFewRows && estimate(product(graph.type(readers[0]->result).shape)) > kWorthThreads;
    if (repeats > 1 || reads.size() > 1 || idles_threads) return false;
  }
  for (const Read& read : reads) {
    // An index from data may carry a check, which a rule that ignores the index would drop.
    const Expr element = rule.at(read.load->operands);
    if (has_node(read.load, ExprKind::Check) && !has_node(element, ExprKind::Check)) return false;
    // Mixing several pixels for each result pays for a transposed copy, unless few of them are read.
    if (reads.size() >= kManyTaps && repeats > 0.5 && gathers_picked_rows(read, element)) return false;
    if (spoils_vectors(graph, read, element, repeats > 2 * static_cast<double>(readers.size()))) return false;
  }

  for (Group* group : readers) {
    for (const Group::Site& site : group->sites()) {
      *site.expr = transform(*site.expr, [&](const Expr& node) {
        return node->kind == ExprKind::Load && node->slot == value.id ? rule.at(node->operands) : node;
      });
    }
    group->members.push_back(value);
    if (checks) group->checked = value;
  }
  return true;
}

}  // namespace relay::compiler::fusion
