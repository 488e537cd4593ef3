// Runtime objects as opaque handles, and tensors to and from Python without a copy.

#include <nanobind/ndarray.h>

#include "runtime/adt.h"
#include "runtime/dlpack.h"
#include "runtime/ownership.h"
#include "tools/python/native/bindings.h"
#include "tools/python/native/gil.h"
#include "vm/host_function.h"

namespace relay::python {
namespace {

/// None if `source` is no dense tensor of one of our element types.
nb::object borrow_tensor(nb::handle source, bool as_bfloat16) {
  using Array = nb::ndarray<nb::c_contig, nb::device::cpu, nb::ro>;
  Array array;
  if (!nb::try_cast(source, array, false)) return nb::none();
  const nb::dlpack::dtype element = array.dtype();
  const DLDataType type = {element.code, element.bits, element.lanes};
  if (!from_dlpack(type)) return nb::none();
  const DLTensor tensor = {.data = const_cast<void*>(array.data()),
                           .device = {kDLCPU, 0},
                           .ndim = static_cast<int>(array.ndim()),
                           .dtype = as_bfloat16 ? to_dlpack(DType::BFloat16) : type,
                           .shape = const_cast<int64_t*>(array.shape_ptr())};
  // The array's destructor takes the GIL itself.
  Ref<Storage> owner = Storage::foreign(
      nullptr, 0, [](void* held) { delete static_cast<Array*>(held); }, new Array(std::move(array)));
  return nb::cast(ObjectRef(import_tensor(tensor, std::move(owner))));
}

template <typename... Access>
nb::object lend_tensor(const NDArray& tensor) {
  const bool is_bfloat16 = tensor.dtype() == DType::BFloat16;  // NumPy has none of its own.
  const DLDataType type = to_dlpack(is_bfloat16 ? DType::UInt16 : tensor.dtype());
  const nb::capsule owner(ObjectRef(tensor).detach(),
                          [](void* held) noexcept { static_cast<Object*>(held)->release(); });
  nb::object array = nb::cast(nb::ndarray<nb::numpy, Access...>(
      tensor.data(), tensor.rank(), reinterpret_cast<const size_t*>(tensor.shape().data()), owner, nullptr,
      {type.code, type.bits, type.lanes}));
  return is_bfloat16 ? array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16")) : array;
}

nb::object to_numpy(const ObjectRef& value) {
  const NDArray tensor(value);
  const auto* storage = tensor.owner().as<Storage>();
  return storage != nullptr && storage->is_foreign() ? lend_tensor<nb::ro>(tensor) : lend_tensor<>(tensor);
}

ObjectRef make_adt(uint32_t tag, const nb::list& fields) {
  Ref<ADT> adt = ADT::allocate(tag, fields.size());
  for (size_t i = 0; i < adt->size(); ++i) adt->fields()[i] = nb::cast<ObjectRef>(fields[i]);
  return adt;
}

/// `function` takes a list of handles, and gives one.
ObjectRef make_host_function(const nb::object& interface, TypeId type, const nb::callable& function) {
  // The interface holds the types. A run may be the last to let go of both.
  const std::shared_ptr<nb::tuple> held(new nb::tuple(nb::make_tuple(function, interface)),
                                        [](nb::tuple* pair) {
                                          const WithGil acquired;
                                          delete pair;
                                        });
  const auto body = [held](std::span<const ObjectRef> arguments) {
    const WithGil acquired;
    return nb::cast<ObjectRef>((*held)[0](list_of(arguments, [](ObjectRef argument) { return argument; })));
  };
  return make_object<HostFunction>(*nb::cast<const Interface&>(interface).types, type, body);
}

}  // namespace

void bind_values(nb::module_& module) {
  nb::class_<HostValue>(module, "Handle")
      .def("numpy", to_numpy)
      .def("address", [](const ObjectRef& value) { return reinterpret_cast<uintptr_t>(value.get()); })
      .def("tag", [](const ObjectRef& value) { return downcast<ADT>(value)->tag(); })
      .def("fields",
           [](const ObjectRef& value) {
             return list_of(downcast<ADT>(value)->fields(), [](ObjectRef field) { return field; });
           })
      .def("read", [](const ObjectRef& cell) { return share_with_host(*downcast<Reference>(cell)); })
      .def("write", [](const ObjectRef& cell, const ObjectRef& value) {
        downcast<Reference>(cell)->write(for_program(value));
      });
  module.def("tensor", [](nb::handle source) { return borrow_tensor(source, false); });
  module.def("bfloat16_tensor", [](nb::handle bits) { return borrow_tensor(bits, true); });
  module.def("adt", make_adt);
  module.def("host_function", make_host_function);
  module.def("empty_reference", []() -> ObjectRef { return make_object<Reference>(nullptr); });
}

}  // namespace relay::python
