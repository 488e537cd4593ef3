#include "compiler/bytecode/arena_layout.h"

#include <algorithm>
#include <map>
#include <set>

namespace relay::compiler::bytecode {
namespace {

/// Best fit, with neighbouring gaps merged.
class FixedPart {
 public:
  int64_t size() const { return size_; }

  /// Nothing if the part would outgrow its limit.
  std::optional<int64_t> take(int64_t bytes) {
    if (bytes == 0) return 0;
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [length, offset] = *best;
      remove_gap(offset);
      if (length > bytes) add_gap(offset + bytes, length - bytes);
      return offset;
    }
    const bool ends_in_gap = !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_;
    const int64_t offset = ends_in_gap ? gaps_.rbegin()->first : size_;
    if (offset + bytes > kMaxFixedArenaBytes) return std::nullopt;
    if (ends_in_gap) remove_gap(offset);
    size_ = offset + bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    if (gaps_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        bytes += remove_gap(offset);
      }
    }
    add_gap(offset, bytes);
  }

 private:
  void add_gap(int64_t offset, int64_t length) {
    gaps_[offset] = length;
    by_size_.emplace(length, offset);
  }

  int64_t remove_gap(int64_t offset) {
    const int64_t length = gaps_.extract(offset).mapped();
    by_size_.erase({length, offset});
    return length;
  }

  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

/// Each slot is as large as the largest of its tensors turns out to be. A tensor takes the free slot that is
/// likely to be nearest its size.
class Slots {
 public:
  size_t take(const Lifetime& tensor) {
    const int64_t typical = estimate(tensor.bytes);
    auto larger = free_.lower_bound({typical, 0});
    auto smaller = larger;
    for (int tries = 0; tries < kMaxTries && larger != free_.end(); ++tries, ++larger) {
      if (admits(slots_[larger->second], tensor))
        return join(free_.extract(larger).value().second, tensor, typical);
    }
    for (int tries = 0; tries < kMaxTries && smaller != free_.begin(); ++tries) {
      if (admits(slots_[(--smaller)->second], tensor))
        return join(free_.extract(smaller).value().second, tensor, typical);
    }
    slots_.push_back({.stage = tensor.stage});
    return join(slots_.size() - 1, tensor, typical);
  }

  void give_back(size_t slot) { free_.emplace(slots_[slot].typical_bytes, slot); }

  std::vector<ArenaLayout::Slot> finish() const {
    std::vector<ArenaLayout::Slot> result;
    for (const Slot& slot : slots_) {
      Dim bytes = slot.sizes[0];
      for (const Dim& size : std::span(slot.sizes).subspan(1)) bytes = max(bytes, size);
      result.push_back({bytes, slot.stage});
    }
    return result;
  }

 private:
  // These keep planning linear, and a slot's size a short expression.
  static constexpr int kMaxTries = 8;
  static constexpr size_t kMaxSizesInSlot = 16;

  struct Slot {
    int stage;
    std::vector<Dim> sizes;
    int64_t typical_bytes = 0;
  };

  static bool has_size(const Slot& slot, const Dim& bytes) {
    return std::find(slot.sizes.begin(), slot.sizes.end(), bytes) != slot.sizes.end();
  }

  static bool admits(const Slot& slot, const Lifetime& tensor) {
    return tensor.known_from <= slot.stage &&
           (slot.sizes.size() < kMaxSizesInSlot || has_size(slot, tensor.bytes));
  }

  size_t join(size_t index, const Lifetime& tensor, int64_t typical) {
    Slot& slot = slots_[index];
    if (!has_size(slot, tensor.bytes)) slot.sizes.push_back(tensor.bytes);
    slot.typical_bytes = std::max(slot.typical_bytes, typical);
    return index;
  }

  std::vector<Slot> slots_;
  std::set<std::pair<int64_t, size_t>> free_;
};

int64_t padded(const Dim& bytes) {
  return bytes.constant_term() + (-bytes.constant_term() & (Operand::kArenaUnit - 1));
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> lifetimes) {
  ArenaLayout layout;
  FixedPart fixed;
  Slots slots;
  std::multimap<int, size_t> by_end;
  for (const Lifetime& tensor : lifetimes) {
    for (; !by_end.empty() && by_end.begin()->first < tensor.start; by_end.erase(by_end.begin())) {
      const size_t ended = by_end.begin()->second;
      const ArenaLayout::Home& home = layout.homes[ended];
      if (home.slot) {
        slots.give_back(*home.slot);
      } else {
        fixed.give_back(home.offset, padded(lifetimes[ended].bytes));
      }
    }
    by_end.emplace(tensor.end, layout.homes.size());
    const std::optional<int64_t> offset =
        tensor.bytes.is_constant() ? fixed.take(padded(tensor.bytes)) : std::nullopt;
    layout.homes.push_back(offset ? ArenaLayout::Home{.offset = *offset}
                                  : ArenaLayout::Home{.slot = slots.take(tensor)});
  }
  layout.fixed_bytes = fixed.size();
  layout.slots = slots.finish();
  return layout;
}

}  // namespace relay::compiler::bytecode
