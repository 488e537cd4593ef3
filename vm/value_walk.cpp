#include "vm/value_walk.h"

#include <forward_list>
#include <unordered_set>
#include <vector>

#include "runtime/adt.h"
#include "runtime/closure.h"
#include "runtime/indexed_list.h"
#include "runtime/reference.h"

namespace relay {

void walk_value(const ObjectRef& value, ValueVisitor& visitor) {
  struct Frame {
    const ObjectRef* container;
    std::span<const ObjectRef> children;
    size_t next = 0;
  };
  std::vector<Frame> stack;
  std::forward_list<ObjectRef> contents;  // Of references, at lasting addresses.
  std::forward_list<std::array<ObjectRef, 2>> plain_cells;
  std::unordered_set<const Object*> open_references;

  const auto enter = [&](const ObjectRef& item) {
    if (const auto* adt = item.as<ADT>()) {
      visitor.open(item);
      stack.push_back(
          {&item, adt->is_indexed() ? plain_cells.emplace_front(head_and_tail(*adt)) : adt->fields()});
    } else if (const auto* reference = item.as<Reference>()) {
      if (!open_references.insert(reference).second) return visitor.cycle();
      visitor.open(item);
      stack.push_back({&item, {&contents.emplace_front(reference->read()), 1}});
    } else if (item.is<Closure>()) {
      visitor.function();
    } else {
      visitor.tensor(NDArray(item));
    }
  };

  enter(value);
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.next < frame.children.size()) {
      if (frame.next != 0) visitor.separate();
      enter(frame.children[frame.next++]);
    } else {
      visitor.close(*frame.container);
      open_references.erase(frame.container->get());
      stack.pop_back();
    }
  }
}

}  // namespace relay
