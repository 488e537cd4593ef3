#include "compiler/text/else_if.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/op.h"

namespace relay::compiler::text {
namespace {

/// A chain of up to this many links stays as it is written.
constexpr size_t kLongestNestedChain = 64;
/// In a longer one, runs of this many conditions do.
constexpr size_t kConditionsPerRun = 8;

class ChainJoiner {
 public:
  ChainJoiner(Function& function, std::vector<ChainLink> links, Block otherwise)
      : function_(function), links_(std::move(links)), otherwise_(std::move(otherwise)) {}

  Block join() && {
    if (links_.size() <= kLongestNestedChain) return nested(0);
    Block block = first_that_holds(0, links_.size());
    const Value arm = block.result;
    add_choice(block, arm, 0, links_.size() + 1);
    return block;
  }

 private:
  Block nested(size_t first) {
    if (first == links_.size()) return std::move(otherwise_);
    return tested(first, std::move(links_[first].then), nested(first + 1));
  }

  Block tested(size_t link, Block then, Block otherwise) {
    Block block = std::move(links_[link].test);
    add(block, node::If{std::move(then), std::move(otherwise)}, {block.result}, link);
    return block;
  }

  /// Gives the number of the first link in the range whose condition holds, or else `end`.
  Block first_that_holds(size_t begin, size_t end) {
    if (begin == end) return number(end);
    if (end - begin <= kConditionsPerRun)
      return tested(begin, number(begin), first_that_holds(begin + 1, end));
    const size_t middle = begin + ((end - begin) / 2);
    Block block = first_that_holds(begin, middle);
    const Value found = block.result;
    add_split(block, found, middle, {.result = found}, first_that_holds(middle, end));
    return block;
  }

  /// Adds a choice among the arms in the range. The last arm of all is `otherwise_`.
  void add_choice(Block& block, Value arm, size_t begin, size_t end) {
    const auto half = [&](size_t from, size_t to) {
      if (to - from == 1) return std::move(from == links_.size() ? otherwise_ : links_[from].then);
      Block inner;
      add_choice(inner, arm, from, to);
      return inner;
    };
    const size_t middle = begin + ((end - begin) / 2);
    Block below = half(begin, middle);
    add_split(block, arm, middle, std::move(below), half(middle, end));
  }

  /// Adds `if (arm < bound) { below } else { rest }`.
  void add_split(Block& block, Value arm, size_t bound, Block below, Block rest) {
    add_number(block, bound);
    add(block, node::OpCall{find_op("less")}, {arm, block.result}, bound - 1);
    add(block, node::If{std::move(below), std::move(rest)}, {block.result}, bound - 1);
  }

  Block number(size_t value) {
    Block block;
    add_number(block, value);
    return block;
  }

  void add_number(Block& block, size_t value) {
    const auto element = static_cast<int32_t>(value);
    add(block, node::Constant{NDArray::copy_of(DType::Int32, {}, &element)}, {}, 0);
  }

  /// The new binding becomes the block's result.
  void add(Block& block, Node node, std::vector<Value> args, size_t link) {
    block.result = function_.add_value();
    block.bindings.push_back({block.result, std::move(node), std::move(args), links_[link].location});
  }

  Function& function_;
  std::vector<ChainLink> links_;
  Block otherwise_;
};

}  // namespace

int nesting_of_arm(size_t arm, size_t links) {
  return static_cast<int>(links <= kLongestNestedChain ? std::min(arm + 1, links)
                                                       : std::bit_width(links) + kConditionsPerRun);
}

Block join_chain(Function& function, std::vector<ChainLink> links, Block otherwise, Value result) {
  Block block = ChainJoiner(function, std::move(links), std::move(otherwise)).join();
  block.bindings.back().result = block.result = result;
  return block;
}

}  // namespace relay::compiler::text
