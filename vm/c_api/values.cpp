#include "runtime/adt.h"
#include "runtime/cycles.h"
#include "runtime/dlpack.h"
#include "runtime/ownership.h"
#include "vm/c_api/boundary.h"
#include "vm/c_api/catalog.h"
#include "vm/host_function.h"
#include "vm/virtual_machine.h"

using namespace relay;
using namespace relay::c_api;

namespace {

template <typename T>
const T* value_as(const RelayValue* value) {
  return is_a<T>(object_of(value)) ? static_cast<const T*>(object_of(value)) : nullptr;
}

ObjectRef call_c_function(RelayHostFunction function, void* context, std::span<const ObjectRef> arguments) {
  std::vector<RelayValue*> handles;
  for (const ObjectRef& argument : arguments) handles.push_back(handle_of(argument.get()));
  const uint64_t earlier_reports = report_count();
  RelayValue* returned = nullptr;
  const RelayStatus status = function(context, handles.data(), handles.size(), &returned);
  if (status == RELAY_OK) return returned != nullptr ? ObjectRef::adopt(object_of(returned)) : ADT::tuple({});
  const char* message = report_count() != earlier_reports ? relay_last_error() : "a host function failed";
  if (status == RELAY_CANCELLED) throw Cancelled(message);
  throw Error(message);
}

std::span<const RelayConstructor* const> constructors_of(const RelayType& type) {
  return {type.constructors, type.num_constructors};
}

}  // namespace

RelayValue* relay_value_retain(RelayValue* value) {
  if (value != nullptr) object_of(value)->retain();
  return value;
}

void relay_value_release(RelayValue* value) { release_from_host(ObjectRef::adopt(object_of(value))); }

RelayKind relay_value_kind(const RelayValue* value) {
  if (const auto* adt = value_as<ADT>(value)) return adt->is_tuple() ? RELAY_KIND_TUPLE : RELAY_KIND_ADT;
  if (is_a<Reference>(object_of(value))) return RELAY_KIND_REFERENCE;
  return is_a<NDArray>(object_of(value)) ? RELAY_KIND_TENSOR : RELAY_KIND_FUNCTION;
}

RelayStatus relay_tensor_new(DLDataType dtype, size_t rank, const int64_t* shape, RelayValue** out) {
  return give_value(out, [&] {
    if (rank != 0) required(shape, "shape");
    return NDArray::zeros(from_dlpack_or_fail(dtype), std::span(shape, rank));
  });
}

const DLTensor* relay_tensor_get(const RelayValue* value) {
  if (!is_a<NDArray>(object_of(value))) return nullptr;
  return &NDArray(ObjectRef::share(object_of(value))).dl_tensor();
}

RelayStatus relay_tuple_new(RelayValue* const* fields, size_t num_fields, RelayValue** out) {
  return give_value(out, [&] { return ADT::tuple(shared(fields, num_fields, "fields")); });
}

RelayStatus relay_adt_new(const RelayType* type, const char* constructor, RelayValue* const* fields,
                          size_t num_fields, RelayValue** out) {
  return give_value(out, [&] {
    const std::string_view name = required(constructor, "constructor");
    for (const RelayConstructor* candidate : constructors_of(*required(type, "type"))) {
      if (candidate->name != name) continue;
      if (candidate->num_fields != num_fields)
        fail("the number of fields of {} is {}, not {}", name, candidate->num_fields, num_fields);
      return ADT::make(candidate->tag, shared(fields, num_fields, "fields"));
    }
    fail("{} has no constructor named '{}'", type->text, name);
  });
}

const RelayConstructor* relay_adt_constructor(const RelayType* type, const RelayValue* value) {
  const auto* adt = value_as<ADT>(value);
  if (type == nullptr || adt == nullptr) return nullptr;
  for (const RelayConstructor* constructor : constructors_of(*type)) {
    if (constructor->tag == adt->tag()) return constructor;
  }
  return nullptr;
}

size_t relay_value_num_fields(const RelayValue* value) {
  const auto* adt = value_as<ADT>(value);
  return adt != nullptr ? adt->size() : 0;
}

RelayValue* relay_value_field(const RelayValue* value, size_t index) {
  const auto* adt = value_as<ADT>(value);
  return adt != nullptr && index < adt->size() ? handle_of(adt->field(index).get()) : nullptr;
}

RelayStatus relay_function_new(const RelayType* type, RelayHostFunction function, void* context,
                               void (*free_context)(void*), RelayValue** out) {
  return guarded([&] {
    const std::shared_ptr<void> owned(context, free_context != nullptr ? free_context : +[](void*) {});
    const auto& known = static_cast<const CatalogType&>(*required(type, "type"));
    required(function, "function");
    required(out, "out");
    const auto body = [function, owned, holds_types = Ref<Executable>::share(known.executable)](
                          std::span<const ObjectRef> arguments) {
      return call_c_function(function, owned.get(), arguments);
    };
    *out = handle_of(make_object<HostFunction>(known.executable->types(), known.id, body).detach());
  });
}

RelayStatus relay_reference_new(RelayValue* content, RelayValue** out) {
  return give_value(out, [&] { return make_object<Reference>(for_program(shared(content, "content"))); });
}

RelayStatus relay_reference_read(RelayValue* reference, RelayValue** out) {
  return give_value(out, [&] {
    const ObjectRef cell = shared(reference, "reference");
    if (!cell.is<Reference>()) fail("`reference` is {}, not a reference", describe(cell->type_index()));
    return share_with_host(*cell.as<Reference>());
  });
}
