#include "runtime/reference.h"

#include <algorithm>

#include "runtime/adt.h"
#include "runtime/cycles.h"

namespace relay {
namespace {

/// Looks into a tuple, so that a stream's tuple of tensors starts no search at each step.
bool may_close_cycle(const ObjectRef& value) {
  if (!may_lead_to_reference(value.get())) return false;
  const auto* tuple = value.as<ADT>();
  return tuple == nullptr || tuple->is_indexed() ||
         std::ranges::any_of(tuple->fields(), may_lead_to_reference, &ObjectRef::get);
}

}  // namespace

Reference::~Reference() {
  if (watched_) CycleCollector::instance().forget(*this);
}

ObjectRef Reference::write(ObjectRef value) {
  if (!watched_ && may_close_cycle(value)) CycleCollector::instance().watch(*this);
  const std::lock_guard locked(lock_);
  return std::exchange(value_, std::move(value));
}

}  // namespace relay
