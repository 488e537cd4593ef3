#include "runtime/tensor_file.h"

#include <bit>
#include <unordered_set>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tensor_formats.h"

namespace relay {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor files are read and written in place");

template <typename Parse>
auto parse_file(const std::string& path, Parse parse) {
  const Ref<Storage> file = load_bytes(path);
  refuse_mistaken_file(path, as_text(*file));
  try {
    return parse(file);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace

void check_tensor_bytes(DType dtype, std::span<const int64_t> shape, size_t bytes) {
  const size_t needed = static_cast<size_t>(element_count(shape)) * size_of(dtype);
  if (needed != bytes) {
    fail("{} takes {} bytes, but the file has {} for it", format_tensor_type(dtype, shape), needed, bytes);
  }
}

void normalize_bools(const NDArray& tensor) {
  if (tensor.dtype() != DType::Bool) return;
  for (uint8_t& element : std::span(tensor.data_as<uint8_t>(), tensor.bytes()))
    element = element != 0 ? 1 : 0;
}

NDArray stored_tensor(const Ref<Storage>& file, std::string_view elements, DType dtype,
                      std::span<const int64_t> shape) {
  check_tensor_bytes(dtype, shape, elements.size());
  if (file && dtype != DType::Bool && reinterpret_cast<uintptr_t>(elements.data()) % size_of(dtype) == 0) {
    return NDArray::view(file, elements.data() - as_text(*file).data(), dtype, shape);
  }
  NDArray tensor = NDArray::copy_of(dtype, shape, elements.data());
  normalize_bools(tensor);
  return tensor;
}

bool holds_named_tensors(std::string_view path) {
  return has_extension(path, ".npz") || has_extension(path, ".params") || has_extension(path, ".safetensors");
}

std::vector<NamedTensor> read_tensors(const std::string& path, const TensorFilter& wanted) {
  std::unordered_set<std::string> seen;
  const TensorFilter wanted_once = [&](const std::string& name) {
    if (!seen.insert(name).second) fail("two tensors are named '{}'", name);
    return !wanted || wanted(name);
  };
  return parse_file(path, [&](const Ref<Storage>& file) {
    if (has_extension(path, ".npz")) return parse_npz(file, wanted_once);
    if (has_extension(path, ".params")) return parse_params(file, wanted_once);
    if (has_extension(path, ".safetensors")) return parse_safetensors(file, wanted_once);
    fail("a file of named tensors must end in .npz, .params or .safetensors");
  });
}

NDArray read_npy(const std::string& path) {
  return parse_file(path, [](const Ref<Storage>& file) { return parse_npy(as_text(*file)); });
}

NDArray parse_npy(std::string_view bytes) {
  const auto read = [&](void* buffer, size_t count) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(buffer), count));
  };
  return parse_npy(read, bytes.size());
}

void write_npy(const std::string& path, const NDArray& tensor) {
  OutputFile file(path);
  file.write(npy_header(tensor));
  file.write(tensor.data(), tensor.bytes());
  file.commit();
}

}  // namespace relay
