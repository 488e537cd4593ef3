// Tensors that pass to and from other libraries.

#include "runtime/dlpack.h"
#include "vm/c_api/boundary.h"

using namespace relay;
using namespace relay::c_api;

namespace {

/// From 1.2 on, a tensor must have strides, as ours do.
constexpr DLPackVersion kDLPackVersion = {1, 2};

/// The host's memory and an executable's are not ours to offer for writing.
bool is_read_only(const NDArray& array) {
  const auto* storage = array.owner().as<Storage>();
  return storage != nullptr && storage->is_foreign();
}

}  // namespace

RelayStatus relay_tensor_wrap(const DLTensor* tensor, RelayValue** out) {
  return give_value(out, [&] { return import_tensor(*required(tensor, "tensor"), nullptr); });
}

RelayStatus relay_tensor_from_dlpack(DLManagedTensor* tensor, RelayValue** out) {
  return guarded([&] {
    NDArray array = import_tensor(required(tensor, "tensor"));
    required(out, "out");
    *out = handle_of(array.detach());
  });
}

RelayStatus relay_tensor_to_dlpack(RelayValue* value, DLManagedTensor** out) {
  return guarded([&] {
    required(out, "out");
    *out = export_tensor(shared_tensor(value, "value"));
  });
}

RelayStatus relay_tensor_from_dlpack_versioned(DLManagedTensorVersioned* tensor, RelayValue** out) {
  return guarded([&] {
    Ref<Storage> owner = take_over(required(tensor, "tensor"));
    if (tensor->version.major != kDLPackVersion.major) {
      fail("the tensor has DLPack version {}.{}, but this runtime reads {}.x", tensor->version.major,
           tensor->version.minor, kDLPackVersion.major);
    }
    required(out, "out");
    *out = handle_of(import_tensor(tensor->dl_tensor, std::move(owner)).detach());
  });
}

RelayStatus relay_tensor_to_dlpack_versioned(RelayValue* value, DLManagedTensorVersioned** out) {
  return guarded([&] {
    required(out, "out");
    NDArray array = shared_tensor(value, "value");
    const uint64_t flags = is_read_only(array) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    *out = hand_over<DLManagedTensorVersioned>(std::move(array));
    (*out)->version = kDLPackVersion;
    (*out)->flags = flags;
  });
}
