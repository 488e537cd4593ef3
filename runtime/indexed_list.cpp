#include "runtime/indexed_list.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/error.h"

namespace relay {
namespace {

/// A tree is made of tuples. Each level is chosen by this many bits of a position.
constexpr int kBitsPerLevel = 3;
constexpr size_t kBranches = size_t{1} << kBitsPerLevel;
/// So many cells are quicker to walk than to index.
constexpr size_t kNearCells = 16;

/// Follows the fields of an indexed cell.
struct TreeRange {
  /// The cell's elements are at these positions in the tree.
  size_t first;
  size_t end;
  /// A position's bits from this one up choose among the root's branches.
  int shift;

  size_t length() const { return end - first; }
};

TreeRange range_of(const ADT& indexed) {
  TreeRange range{};
  std::memcpy(&range, static_cast<const void*>(indexed.fields().data() + indexed.size()), sizeof range);
  return range;
}

Ref<ADT> indexed_cell(uint32_t cons, ObjectRef tree, ObjectRef rest, const TreeRange& range) {
  Ref<ADT> cell = ADT::allocate_indexed(cons, 2, sizeof range);
  cell->fields()[0] = std::move(tree);
  cell->fields()[1] = std::move(rest);
  std::memcpy(static_cast<void*>(cell->fields().data() + cell->size()), &range, sizeof range);
  return cell;
}

const ADT& branches_of(const ObjectRef& tree) { return *static_cast<const ADT*>(tree.get()); }
size_t branch_to(size_t position, int shift) { return (position >> shift) % kBranches; }

const ObjectRef& leaf_at(const ObjectRef& tree, int shift, size_t position) {
  const ObjectRef& branch = branches_of(tree).field(branch_to(position, shift));
  return shift == 0 ? branch : leaf_at(branch, shift - kBitsPerLevel, position);
}

ObjectRef with_leaf(const ObjectRef& tree, int shift, size_t position, ObjectRef leaf) {
  Ref<ADT> copy = ADT::tuple(branches_of(tree).fields());
  ObjectRef& branch = copy->fields()[branch_to(position, shift)];
  branch = shift == 0 ? std::move(leaf) : with_leaf(branch, shift - kBitsPerLevel, position, std::move(leaf));
  return copy;
}

/// Null at the end of the list.
const ADT* first_cell(const ObjectRef& list, uint32_t cons) {
  const ADT* cell = list.as<ADT>();
  return cell != nullptr && cell->tag() == cons && cell->size() == 2 ? cell : nullptr;
}

size_t elements_in(const ADT& cell) { return cell.is_indexed() ? range_of(cell).length() : 1; }

const ObjectRef& element_in(const ADT& cell, size_t index) {
  if (!cell.is_indexed()) return cell.field(0);
  const TreeRange range = range_of(cell);
  return leaf_at(cell.field(0), range.shift, range.first + index);
}

/// The list that follows the cell's first `count` elements.
ObjectRef list_after(const ADT& cell, size_t count) {
  if (count == elements_in(cell)) return cell.field(1);
  TreeRange range = range_of(cell);
  range.first += count;
  return indexed_cell(cell.tag(), cell.field(0), cell.field(1), range);
}

[[noreturn]] void fail_outside_list(const ObjectRef& list, uint32_t cons, int64_t index) {
  size_t length = 0;
  for (const ADT* cell = first_cell(list, cons); cell != nullptr; cell = first_cell(cell->field(1), cons))
    length += elements_in(*cell);
  fail("the index is outside the list: it is {}, and the length is {}", index, length);
}

struct SplitList {
  std::vector<ObjectRef> front;
  ObjectRef rest;
};

/// The front includes `index`. Far into the list it is twice as long, so that a loop seldom splits again.
SplitList split_past(const ObjectRef& list, uint32_t cons, size_t index) {
  const size_t wanted = index < kNearCells ? index + 1 : 2 * index;
  SplitList split = {.rest = list};
  while (split.front.size() < wanted) {
    const ADT* cell = first_cell(split.rest, cons);
    if (cell == nullptr) break;
    const size_t count = std::min(elements_in(*cell), wanted - split.front.size());
    for (size_t i = 0; i < count; ++i) split.front.push_back(element_in(*cell, i));
    split.rest = list_after(*cell, count);
  }
  if (index >= split.front.size()) fail_outside_list(list, cons, static_cast<int64_t>(index));
  return split;
}

Ref<ADT> join_indexed(uint32_t cons, SplitList split) {
  std::vector<ObjectRef>& level = split.front;
  TreeRange range = {0, level.size(), 0};
  for (; level.size() > kBranches; range.shift += kBitsPerLevel) {
    std::vector<ObjectRef> above;
    for (size_t i = 0; i < level.size(); i += kBranches)
      above.push_back(ADT::tuple(std::span(level).subspan(i, std::min(kBranches, level.size() - i))));
    level = std::move(above);
  }
  return indexed_cell(cons, ADT::tuple(level), std::move(split.rest), range);
}

}  // namespace

std::array<ObjectRef, 2> head_and_tail(const ADT& indexed) {
  return {element_in(indexed, 0), list_after(indexed, 1)};
}

ObjectRef plain_cells(const ADT& indexed, const ObjectRef& tree, ObjectRef rest) {
  const TreeRange range = range_of(indexed);
  for (size_t position = range.end; position-- > range.first;)
    rest = ADT::make(indexed.tag(), {leaf_at(tree, range.shift, position), rest});
  return rest;
}

ObjectRef with_element(const ObjectRef& list, uint32_t cons, int64_t index, ObjectRef element) {
  const ADT* cell = first_cell(list, cons);
  if (cell == nullptr || index < 0) fail_outside_list(list, cons, index);
  const auto place = static_cast<size_t>(index);
  if (cell->is_indexed() && place < elements_in(*cell)) {
    const TreeRange range = range_of(*cell);
    ObjectRef tree = with_leaf(cell->field(0), range.shift, range.first + place, std::move(element));
    return indexed_cell(cons, std::move(tree), cell->field(1), range);
  }
  SplitList split = split_past(list, cons, place);
  split.front[place] = std::move(element);
  if (place >= kNearCells) return join_indexed(cons, std::move(split));
  for (size_t i = split.front.size(); i-- > 0;) split.rest = ADT::make(cons, {split.front[i], split.rest});
  return split.rest;
}

ObjectRef ListReader::element(const ObjectRef& list, uint32_t cons, int64_t index) {
  if (index < 0) fail_outside_list(list, cons, index);
  const auto place = static_cast<size_t>(index);
  const ADT* cell = first_cell(list, cons);
  for (size_t walked = 0, left = place; walked < kNearCells; ++walked) {
    if (cell == nullptr) fail_outside_list(list, cons, index);
    if (left < elements_in(*cell)) return element_in(*cell, left);
    left -= elements_in(*cell);
    cell = first_cell(cell->field(1), cons);
  }
  Ref<ADT>& indexed = copy_of(list).indexed;
  if (!indexed || place >= elements_in(*indexed)) indexed = join_indexed(cons, split_past(list, cons, place));
  return element_in(*indexed, place);
}

ListReader::Copy& ListReader::copy_of(const ObjectRef& list) {
  for (Copy& copy : copies_) {
    if (copy.list.same_as(list)) return copy;
  }
  Copy* vacant = &copies_[made_++ % copies_.size()];
  for (Copy& copy : copies_) {
    // The program has let go of a list that only this holds.
    if (copy.list && copy.list->unique()) copy = {};
    if (!copy.list) vacant = &copy;
  }
  *vacant = {list};
  return *vacant;
}

void ListReader::clear() {
  if (std::exchange(made_, 0) != 0) copies_ = {};
}

}  // namespace relay
