#include "runtime/ndarray.h"

#include "runtime/error.h"
#include "runtime/wording.h"

namespace relay {
namespace {

/// DLPack's code for bool, which its headers before 0.8 lack.
constexpr uint8_t kDLPackBool = 6;

/// Leaves room to multiply by an element's size and to add headers.
constexpr int64_t kMaxElements = int64_t{1} << 59;

/// Both follow a Container. Only DLPack's users read the strides.
size_t shape_and_strides_bytes(std::span<const int64_t> shape) { return 2 * shape.size_bytes(); }

}  // namespace

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("the shape {} has a negative dimension", format_shape(shape));
    // An empty tensor's other dimensions are checked too, since strides are their products.
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, extent, &count) || count > kMaxElements) {
      fail("a tensor of shape {} is too large", format_shape(shape));
    }
  }
  return empty ? 0 : count;
}

std::string format_shape(std::span<const int64_t> shape) {
  return "(" + comma_separated(shape) + (shape.size() == 1 ? ",)" : ")");
}

std::string format_tensor_type(DType dtype, std::span<const int64_t> shape) {
  if (shape.empty()) return std::string(to_string(dtype));
  return fmt::format("Tensor[{}, {}]", format_shape(shape), to_string(dtype));
}

DLDataType to_dlpack(DType type) {
  static constexpr uint8_t kCodes[kDTypeCount] = {kDLPackBool, kDLInt,   kDLInt,  kDLInt,  kDLInt,
                                                  kDLUInt,     kDLUInt,  kDLUInt, kDLUInt, kDLFloat,
                                                  kDLBfloat,   kDLFloat, kDLFloat};
  return {kCodes[static_cast<int>(type)], static_cast<uint8_t>(size_of(type) * 8), 1};
}

std::optional<DType> from_dlpack(DLDataType type) {
  if (type.lanes != 1) return std::nullopt;
  // TVM, and DLPack before it had a code for bool, write a one-bit unsigned integer stored in a byte.
  if (type.code == kDLUInt && type.bits == 1) return DType::Bool;
  for (int i = 0; i < kDTypeCount; ++i) {
    const DLDataType candidate = to_dlpack(static_cast<DType>(i));
    if (candidate.code == type.code && candidate.bits == type.bits) return static_cast<DType>(i);
  }
  return std::nullopt;
}

NDArray::Container::Container(DType dtype, std::span<const int64_t> shape, int64_t size)
    : Object(kType),
      dtype_(dtype),
      size_(size),
      tensor_{.device = {kDLCPU, 0},
              .ndim = static_cast<int>(shape.size()),
              .dtype = to_dlpack(dtype),
              .shape = reinterpret_cast<int64_t*>(this + 1),
              .strides = reinterpret_cast<int64_t*>(this + 1) + shape.size()} {
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    tensor_.shape[i] = shape[i];
    tensor_.strides[i] = stride;
    if (shape[i] != 0) stride *= shape[i];
  }
}

bool NDArray::Container::is_sole_owner() const {
  if (!unique()) return false;
  if (!owner_) return true;
  const auto* storage = owner_.as<Storage>();
  return owner_->unique() && (owner_.is<NDArray>() || (storage != nullptr && !storage->is_foreign()));
}

NDArray NDArray::empty(DType dtype, std::span<const int64_t> shape) {
  const int64_t size = element_count(shape);
  const size_t bytes = static_cast<size_t>(size) * size_of(dtype);
  const bool aligned = bytes >= kTensorAlignment;
  const Object::Trailing trailing{shape_and_strides_bytes(shape) + bytes + (aligned ? kTensorAlignment : 0)};
  auto* container = new (trailing) Container(dtype, shape, size);
  auto* elements = reinterpret_cast<std::byte*>(container->tensor_.strides + shape.size());
  container->tensor_.data = aligned ? align_for_tensor(elements) : elements;
  return NDArray(container);
}

NDArray NDArray::zeros(DType dtype, std::span<const int64_t> shape) {
  NDArray array = empty(dtype, shape);
  std::memset(array.data(), 0, array.bytes());
  return array;
}

NDArray NDArray::copy_of(DType dtype, std::span<const int64_t> shape, const void* data) {
  NDArray array = empty(dtype, shape);
  if (array.size() != 0) std::memcpy(array.data(), data, array.bytes());
  return array;
}

NDArray NDArray::view(Ref<Storage> storage, size_t offset, DType dtype, std::span<const int64_t> shape) {
  const size_t available = storage->bytes();
  ensure(offset <= available, "a view starts past its storage");
  const std::byte* data = storage->data() + offset;
  NDArray array = view(ObjectRef(std::move(storage)), static_cast<const void*>(data), dtype, shape);
  ensure(array.bytes() <= available - offset, "a view ends past its storage");
  return array;
}

NDArray NDArray::view(ObjectRef owner, const void* data, DType dtype, std::span<const int64_t> shape) {
  const int64_t size = element_count(shape);
  ensure(size == 0 || (reinterpret_cast<uintptr_t>(data) & (size_of(dtype) - 1)) == 0,
         "a view is misaligned");
  if (!owner) owner = Storage::foreign(data, static_cast<size_t>(size) * size_of(dtype));
  if (const auto* viewed = owner.as<Container>(); viewed != nullptr && viewed->owner_) owner = viewed->owner_;
  auto* container = new (Object::Trailing{shape_and_strides_bytes(shape)}) Container(dtype, shape, size);
  container->owner_ = std::move(owner);
  container->tensor_.data = const_cast<void*>(data);
  return NDArray(container);
}

NDArray NDArray::reshaped(std::span<const int64_t> shape) const {
  NDArray array = view(owner() ? owner() : *this, data(), dtype(), shape);
  if (array.size() != size())
    fail("cannot reshape {} to {}", format_shape(this->shape()), format_shape(shape));
  return array;
}

}  // namespace relay
