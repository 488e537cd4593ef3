#include "runtime/reference.h"

#include "runtime/cycles.h"

namespace relay {

Reference::~Reference() {
  if (watched_) CycleCollector::instance().forget(*this);
}

ObjectRef Reference::write(ObjectRef value) {
  if (!watched_ && may_lead_to_reference(value.get())) CycleCollector::instance().watch(*this);
  const std::lock_guard locked(lock_);
  return std::exchange(value_, std::move(value));
}

}  // namespace relay
