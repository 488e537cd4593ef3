#include "compiler/ops/reduction/keyed_list.h"

#include "compiler/ops/common.h"
#include "compiler/tir/is_nan.h"

namespace relay::compiler {
namespace {

/// Up to this many items, comparing every pair with vectors beats a radix sort.
constexpr int64_t kMaxCountedItems = 96;
/// Up to this many results are picked one by one, unless the list is so short that counting is quicker.
constexpr int64_t kMaxPicked = 16;
constexpr int64_t kMinItemsForPicking = 24;
/// A threshold thins out a list of at least this many items. It comes from so many groups for each result.
constexpr int64_t kMinItemsForThreshold = 256;
constexpr int64_t kGroupsPerResult = 4;
constexpr int64_t kMinGroups = 32;
/// So many keys are tested against the threshold at once.
constexpr int64_t kKeysPerTest = 32;
constexpr int64_t kDigitBits = 8;
constexpr int64_t kDigitValues = 1 << kDigitBits;

DType key_type_for(DType element) { return size_of(element) == 8 ? DType::Int64 : DType::Int32; }

Expr narrowed(const Expr& x) { return cast(DType::Int32, x); }

Expr rising_key(const Expr& x) {
  const DType dtype = key_type_for(x.dtype());
  if (!is_float(x.dtype())) {
    const bool fills_key = !is_signed(x.dtype()) && size_of(x.dtype()) == size_of(dtype);
    return fills_key ? cast(dtype, x) ^ Expr::lowest(dtype) : cast(dtype, x);
  }
  const Expr wide = cast(widened(x.dtype()), x);
  const Expr bits = bitcast(dtype, wide);
  const Expr magnitude = bits & Expr::highest(dtype);
  return select(is_nan(wide), Expr::highest(dtype), select(bits < 0, -magnitude, magnitude));
}

/// Emits only the side that can be taken, if the condition is known.
void when_sizes(LoopBuilder& loops, const Dim& condition, const LoopBuilder::Body& then,
                const LoopBuilder::Body& otherwise) {
  if (condition.is_constant()) return provably(condition) ? then() : otherwise();
  loops.when(condition, then, otherwise);
}

}  // namespace

Expr sort_key(const Expr& x, bool ascending) { return ascending ? rising_key(x) : ~rising_key(x); }

void require_sortable_length(TensorCall& call, const Dim& length) {
  call.require(length <= INT32_MAX, "cannot sort {} elements; the most is {}", length, Dim(INT32_MAX));
}

KeyedList::KeyedList(LoopBuilder& loops, DType element, const Dim& capacity)
    : loops_(loops),
      capacity_(capacity),
      keys_(loops.temporary(key_type_for(element), {capacity * 2})),
      positions_(loops.temporary(DType::Int32, {capacity * 2})),
      count_(loops.variable(0)),
      half_(loops.variable(0)) {}

void KeyedList::fill(const std::function<Expr(const Expr&)>& key) {
  loops_.loop(
      capacity_,
      [&](const Expr& i) {
        loops_.store(keys_, {i}, key(i));
        loops_.store(positions_, {i}, narrowed(i));
      },
      LoopKind::Vector);
  loops_.assign(count_, capacity_);
}

void KeyedList::append_if(const Expr& condition, const Expr& key, const Expr& position) {
  // Arithmetic rather than a branch, which would often be mispredicted.
  const Expr grows = loops_.variable(to_int64(cast(DType::Bool, condition)));
  loops_.store(keys_, {count_}, key);
  loops_.store(positions_, {count_}, narrowed(position));
  loops_.assign(count_, count_ + grows);
}

Tensor KeyedList::sort() {
  if (provably(capacity_ <= kMaxCountedItems)) {
    sort_by_counting();
  } else {
    loops_.when(count_ <= kMaxCountedItems, [&] { sort_by_counting(); }, [&] { sort_by_digits(); });
  }
  return order();
}

Tensor KeyedList::sort_first(const Dim& k) {
  // Two picks read the list no more often than a threshold does.
  if (!provably(k <= 2) && k != capacity_) {
    when_sizes(
        loops_, k > 0 && capacity_ >= max(k * (2 * kGroupsPerResult), kMinItemsForThreshold),
        [&] { drop_keys_above(threshold_for(k)); }, [] {});
  }
  if (!provably(k <= kMaxPicked)) return sort();
  when_sizes(loops_, capacity_ < kMinItemsForPicking, [&] { sort_by_counting(); }, [&] { pick_first(k); });
  return order();
}

// A key that at least k items do not exceed, and few more. The items are dealt into groups, and a bisection
// finds a key that about k of the groups' least keys do not exceed.
Expr KeyedList::threshold_for(const Dim& k) {
  const Dim groups = max(k * kGroupsPerResult, kMinGroups);
  const auto least_of = [&](const Expr& group) { return keys_(capacity_ + group); };
  loops_.loop(
      groups,
      [&](const Expr& group) {
        loops_.store(keys_, {capacity_ + group},
                     reduce(Reduction::Min, floor_div(capacity_, groups),
                            [&](const Expr& member) { return keys_(member * groups + group); }));
      },
      LoopKind::Vector);
  const Expr low = loops_.variable(Expr::lowest(keys_.dtype));
  Expr high = loops_.variable(Expr::highest(keys_.dtype));
  loops_.while_loop(low < high, [&] {
    const Expr middle = loops_.variable((low & high) + ((low ^ high) >> 1));
    const Expr passed = loops_.variable(to_int64(reduce(
        Reduction::Sum, groups, [&](const Expr& group) { return narrowed(least_of(group) <= middle); })));
    loops_.assign(high, select(passed < k, high, middle));
    const Expr is_close = passed <= k + floor_div(k, 8);
    loops_.assign(low, select(passed < k, middle + 1, select(is_close, middle, low)));
  });
  return high;
}

void KeyedList::drop_keys_above(const Expr& threshold) {
  loops_.assign(count_, 0);
  loops_.loop(ceil_div(capacity_, kKeysPerTest), [&](const Expr& test) {
    const Expr first = test * kKeysPerTest;
    // The last test may read on into the groups' keys, which at worst wastes a look at its items.
    const Expr least = reduce(Reduction::Min, kKeysPerTest, [&](const Expr& i) { return keys_(first + i); });
    loops_.when(least <= threshold, [&] {
      loops_.loop(min(capacity_ - first, kKeysPerTest), [&](const Expr& i) {
        append_if(keys_(first + i) <= threshold, keys_(first + i), first + i);
      });
    });
  });
}

// An item's rank is the number of items that come before it.
void KeyedList::sort_by_counting() {
  const Expr count = min(count_, kMaxCountedItems);
  const MutableTensor ranks = loops_.temporary(DType::Int32, {kMaxCountedItems});
  loops_.loop(
      count,
      [&](const Expr& i) {
        const Expr key = loops_.variable(keys_(i));
        const Expr position = loops_.variable(positions_(i));
        loops_.store(ranks, {i}, reduce(Reduction::Sum, count, [&](const Expr& j) {
                       return narrowed(keys_(j) < key || (keys_(j) == key && positions_(j) < position));
                     }));
      },
      LoopKind::Vector);
  loops_.loop(count, [&](const Expr& i) {
    loops_.store(positions_, {capacity_ + to_int64(ranks(i))}, positions_(i));
  });
  loops_.assign(half_, capacity_);
}

// A radix sort, from the least significant digit on.
void KeyedList::sort_by_digits() {
  const MutableTensor places = loops_.temporary(DType::Int32, {kDigitValues});
  loops_.loop(size_of(keys_.dtype), [&](const Expr& pass) {
    const auto digit_of = [&](const Expr& key) {
      const Expr shift = cast(keys_.dtype, pass * kDigitBits);
      return to_int64(((key ^ Expr::lowest(keys_.dtype)) >> shift) & (kDigitValues - 1));
    };
    loops_.loop(kDigitValues, [&](const Expr& digit) { loops_.store(places, {digit}, 0); }, LoopKind::Vector);
    loops_.loop(count_, [&](const Expr& i) {
      const Expr digit = digit_of(keys_(half_ + i));
      loops_.store(places, {digit}, places(digit) + 1);
    });
    const Expr digits_differ = to_int64(places(digit_of(keys_(half_)))) < count_;
    loops_.when(digits_differ, [&] {
      const Expr total = loops_.variable(narrowed(0));
      loops_.loop(kDigitValues, [&](const Expr& digit) {
        const Expr share = loops_.variable(places(digit));
        loops_.store(places, {digit}, total);
        loops_.assign(total, total + share);
      });
      const Expr other = loops_.variable(capacity_ - half_);
      loops_.loop(count_, [&](const Expr& i) {
        const Expr key = loops_.variable(keys_(half_ + i));
        const Expr place = loops_.variable(places(digit_of(key)));
        loops_.store(places, {digit_of(key)}, place + 1);
        loops_.store(keys_, {other + to_int64(place)}, key);
        loops_.store(positions_, {other + to_int64(place)}, positions_(half_ + i));
      });
      loops_.assign(half_, other);
    });
  });
}

// A picked item gets the greatest key, which others may have too, and a position that none has.
void KeyedList::pick_first(const Dim& k) {
  loops_.loop(k, [&](const Expr& rank) {
    const Expr least =
        loops_.variable(reduce(Reduction::Min, count_, [&](const Expr& i) { return keys_(i); }));
    const Expr item = loops_.variable(reduce(Reduction::Min, count_, [&](const Expr& i) {
      return select(keys_(i) == least && positions_(i) >= 0, narrowed(i), INT32_MAX);
    }));
    loops_.store(positions_, {capacity_ + rank}, positions_(item));
    loops_.store(keys_, {item}, Expr::highest(keys_.dtype));
    loops_.store(positions_, {item}, -1);
  });
  loops_.assign(half_, capacity_);
}

Tensor KeyedList::order() const {
  return {DType::Int64, {capacity_}, [positions = positions_, half = half_](const Indices& at) {
            return to_int64(positions(half + at[0]));
          }};
}

}  // namespace relay::compiler
