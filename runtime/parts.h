#pragma once

// The objects that an immutable object holds: an ADT's fields, or a closure's captures.

#include "runtime/adt.h"
#include "runtime/closure.h"

namespace relay {

inline bool has_parts(const Object* object) { return is_a<ADT>(object) || is_a<Closure>(object); }

inline size_t part_count(const Object* whole) {
  return is_a<ADT>(whole) ? static_cast<const ADT*>(whole)->size()
                          : static_cast<const Closure*>(whole)->capture_count();
}

/// May be null.
inline Object* part_of(const Object* whole, size_t index) {
  return is_a<ADT>(whole) ? static_cast<const ADT*>(whole)->field(index).get()
                          : static_cast<const Closure*>(whole)->captured(index);
}

}  // namespace relay
