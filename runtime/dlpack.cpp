#include "runtime/dlpack.h"

#include <vector>

#include "runtime/error.h"

namespace relay {
namespace {

bool is_dense(std::span<const int64_t> shape, const int64_t* strides) {
  int64_t expected = 1;
  for (size_t axis = shape.size(); strides != nullptr && axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

}  // namespace

DType from_dlpack_or_fail(DLDataType type) {
  if (const std::optional<DType> dtype = from_dlpack(type)) return *dtype;
  fail("the element type (code {}, {} bits, {} lanes) is not supported", type.code, type.bits, type.lanes);
}

NDArray gather_strided(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides,
                       const void* data) {
  NDArray result = NDArray::empty(dtype, shape);
  const int64_t width = size_of(dtype);
  std::vector<int64_t> index(shape.size());
  int64_t offset = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(result.data_as<std::byte>() + (i * width),
                static_cast<const std::byte*>(data) + (offset * width), width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

NDArray import_tensor(const DLTensor& tensor, ObjectRef owner) {
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    fail("the tensor is on DLPack device type {}, not in CPU memory",
         static_cast<int>(tensor.device.device_type));
  }
  const DType dtype = from_dlpack_or_fail(tensor.dtype);
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) fail("the tensor has no valid shape");
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  if (element_count(shape) == 0) return NDArray::empty(dtype, shape);
  if (tensor.data == nullptr) fail("the tensor's data is null");

  const void* data = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  if (!is_dense(shape, tensor.strides))
    return gather_strided(dtype, shape, {tensor.strides, shape.size()}, data);
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) return NDArray::copy_of(dtype, shape, data);
  return NDArray::view(std::move(owner), data, dtype, shape);
}

NDArray import_tensor(DLManagedTensor* tensor) { return import_tensor(tensor->dl_tensor, take_over(tensor)); }

DLManagedTensor* export_tensor(NDArray array) { return hand_over<DLManagedTensor>(std::move(array)); }

}  // namespace relay
