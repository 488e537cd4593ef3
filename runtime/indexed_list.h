#pragma once

// Reading and replacing the elements of a list by their index, without walking to them each time.
//
// A list is a chain of *cells*: values with the tag `cons`, whose fields are an element and the rest. Within
// a run, an *indexed* cell may stand for many. Its fields are a shallow tree of their elements, and what
// follows them. It is immutable, as they are, and becomes plain cells again before a host can see it.

#include <array>

#include "runtime/adt.h"

namespace relay {

/// The fields that a plain cell would have in place of an indexed one.
std::array<ObjectRef, 2> head_and_tail(const ADT& indexed);

/// The plain cells that an indexed one would stand for, if it had these fields.
ObjectRef plain_cells(const ADT& indexed, const ObjectRef& tree, ObjectRef rest);

/// The list with another element at `index`. Throws an Error if it has none there.
ObjectRef with_element(const ObjectRef& list, uint32_t cons, int64_t index, ObjectRef element);

/// Keeps indexed copies of the last few lists that it has read far into.
class ListReader {
 public:
  /// Throws an Error if the list has no such element.
  ObjectRef element(const ObjectRef& list, uint32_t cons, int64_t index);
  /// Lets go of the lists.
  void clear();

 private:
  struct Copy {
    ObjectRef list;
    Ref<ADT> indexed;
  };

  Copy& copy_of(const ObjectRef& list);

  std::array<Copy, 16> copies_;
  size_t made_ = 0;
};

}  // namespace relay
