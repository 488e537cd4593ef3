#pragma once

// Crossing between C and C++: errors become statuses, and objects become handles.

#include <vector>

#include "runtime/error.h"
#include "runtime/ndarray.h"
#include "vm/c_api/relay_vm.h"

namespace relay::c_api {

RelayStatus report(RelayStatus status, const char* message) noexcept;

/// How often this thread has reported.
uint64_t report_count() noexcept;
/// Reports the exception that is being handled.
RelayStatus report_exception() noexcept;

/// Runs `body` so that no exception leaves it.
template <typename Body>
RelayStatus guarded(Body body) noexcept {
  try {
    body();
    return RELAY_OK;
  } catch (...) {
    return report_exception();
  }
}

template <typename T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("`{}` must not be NULL", name);
  return pointer;
}

inline Object* object_of(const RelayValue* value) {
  return reinterpret_cast<Object*>(const_cast<RelayValue*>(value));
}
inline RelayValue* handle_of(Object* object) { return reinterpret_cast<RelayValue*>(object); }

inline ObjectRef shared(RelayValue* value, const char* name) {
  return ObjectRef::share(object_of(required(value, name)));
}
std::vector<ObjectRef> shared(RelayValue* const* values, size_t count, const char* name);
NDArray shared_tensor(RelayValue* value, const char* name);

/// Sets `*out` to the value that `make()` returns.
template <typename Make>
RelayStatus give_value(RelayValue** out, Make make) noexcept {
  return guarded([&] {
    required(out, "out");
    *out = handle_of(make().detach());
  });
}

/// Sets `*out` to a new handle made from what `make()` returns.
template <typename Handle, typename Make>
RelayStatus give_handle(Handle** out, Make make) noexcept {
  return guarded([&] {
    required(out, "out");
    *out = new Handle(make());
  });
}

}  // namespace relay::c_api
