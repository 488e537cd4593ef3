#include "vm/c_api/boundary.h"

#include <string>

#include "vm/virtual_machine.h"

namespace relay::c_api {
namespace {

thread_local std::string last_error;
thread_local uint64_t reports = 0;

/// Short enough for a std::string to hold without allocating.
constexpr const char* kOutOfMemory = "out of memory";

}  // namespace

uint64_t report_count() noexcept { return reports; }

RelayStatus report(RelayStatus status, const char* message) noexcept {
  ++reports;
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error = kOutOfMemory;
  }
  return status;
}

RelayStatus report_exception() noexcept {
  try {
    throw;
  } catch (const Cancelled& error) {
    return report(RELAY_CANCELLED, error.what());
  } catch (const Error& error) {
    return report(RELAY_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return report(RELAY_ERROR, kOutOfMemory);
  } catch (const std::exception& error) {
    return report(RELAY_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(RELAY_INTERNAL_ERROR, "internal error: an unknown exception");
  }
}

std::vector<ObjectRef> shared(RelayValue* const* values, size_t count, const char* name) {
  std::vector<ObjectRef> objects;
  for (size_t i = 0; i < count; ++i) {
    if (required(values, name)[i] == nullptr) fail("`{}[{}]` must not be NULL", name, i);
    objects.push_back(ObjectRef::share(object_of(values[i])));
  }
  return objects;
}

NDArray shared_tensor(RelayValue* value, const char* name) {
  ObjectRef object = shared(value, name);
  if (!object.is<NDArray>()) fail("`{}` is {}, not a tensor", name, describe(object->type_index()));
  return NDArray(std::move(object));
}

}  // namespace relay::c_api

RelayStatus relay_fail(const char* message) {
  return relay::c_api::report(RELAY_ERROR, message != nullptr ? message : "");
}

const char* relay_version() { return RELAY_VERSION; }

const char* relay_last_error() { return relay::c_api::last_error.c_str(); }
