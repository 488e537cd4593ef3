#include "compiler/llvm/contraction/even_split.h"

#include <algorithm>

namespace relay::compiler::codegen {

EvenSplit::EvenSplit(Value length, Value most)
    : most_(most),
      count_(ceil_div(length, most)),
      small_(length / max(count_, 1)),
      large_count_(length - small_ * count_) {}

Value EvenSplit::size(Value part) const {
  if (large_count_.constant() == 0) return small_;
  return small_ + cast(DType::Int64, part < large_count_);
}

std::vector<int> EvenSplit::sizes(int64_t least) const {
  std::vector<int> sizes;
  if (small_.constant() && large_count_.constant()) {
    const auto small = static_cast<int>(std::max<int64_t>(*small_.constant(), 1));
    if (large_count_.constant() != 0) sizes.push_back(small + 1);
    sizes.push_back(small);
    return sizes;
  }
  const auto most = static_cast<int>(*most_.constant());
  // Parts are smallest at the least length, or just after the next multiple of the greatest size.
  const auto smallest_at = [&](int64_t length) { return length / ((length + most - 1) / most); };
  const int64_t smallest = std::min(smallest_at(least), smallest_at((least + most - 1) / most * most + 1));
  for (int size = most; size >= smallest; --size) sizes.push_back(size);
  return sizes;
}

TileSplit::TileSplit(Value rows, int most, int64_t least)
    : rows_(rows),
      most_(most),
      even_(rows, most),
      heights_(even_.sizes(least)),
      is_even_(heights_.size() <= 2) {
  if (is_even_) return;
  heights_.clear();
  for (int height = most; height > 0; height -= 2) heights_.push_back(height);
}

int TileSplit::commonest_height() const {
  if (!rows_.constant()) return heights_.front();
  const int64_t tiles = *count().constant();
  const int64_t taller_tiles = *rows_.constant() % std::max<int64_t>(tiles, 1);
  return 2 * taller_tiles < tiles ? heights_.back() : heights_.front();
}

void TileSplit::for_height(Value size, const std::function<void(int height)>& body) const {
  for_size(size, heights_, body);
}

std::vector<Pointer> TileSplit::existing(std::vector<Pointer> starts, Value size) const {
  if (!is_even_ && starts.size() > 1)
    starts.back() = select(size < starts.size(), starts.rbegin()[1], starts.back());
  return starts;
}

EvenSplit split_among_threads(Value tiles, int64_t most, int64_t least) {
  if ((tiles < 2 * least).constant() == 1) return {tiles, most};
  const Value threads = thread_count();
  const Value blocks = ceil_div(ceil_div(tiles, most), threads) * threads;
  return {tiles, select((blocks > 0) & (tiles >= blocks * least), ceil_div(tiles, max(blocks, 1)), most)};
}

int64_t least_length(const Dim& length) {
  const Dim at_ones = substitute(length, [](const Dim&) -> std::optional<Dim> { return 1; });
  const int64_t factor = at_ones.constant().value_or(0);
  return factor > 1 && floor_mod(length, factor) == Dim(0) ? factor : 1;
}

void for_size(Value size, std::span<const int> sizes, const std::function<void(int size)>& body) {
  if (sizes.size() == 1) return body(sizes[0]);
  when(size > sizes[1], [&] { body(sizes[0]); }, [&] { for_size(size, sizes.subspan(1), body); });
}

}  // namespace relay::compiler::codegen
