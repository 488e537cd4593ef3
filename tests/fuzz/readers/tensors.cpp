#include <algorithm>

#include "runtime/file.h"
#include "runtime/memory.h"
#include "runtime/tensor_formats.h"
#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"

namespace relay::fuzz {
namespace {

/// Reads every element, and finds it again in the .npy form.
void check_tensor(const NDArray& tensor) {
  const std::string_view elements(tensor.data_as<char>(), tensor.bytes());
  if (tensor.dtype() == DType::Bool)
    ensure(std::ranges::all_of(elements, [](char byte) { return byte == 0 || byte == 1; }),
           "a bool is 0 or 1");
  const NDArray copy = parse_npy(npy_header(tensor).append(elements));
  ensure(copy.dtype() == tensor.dtype() && std::ranges::equal(copy.shape(), tensor.shape()) &&
             std::string_view(copy.data_as<char>(), copy.bytes()) == elements,
         "a tensor comes back from its .npy form");
}

/// Not from a mapped file, whose last page would hide a read past the end.
template <typename Parse>
void try_tensors(std::string_view bytes, Parse parse) {
  MemoryBudget budget(kMemoryLimit);
  const MemoryBudget::Scope scope(budget);
  refuse_mistaken_file("input", bytes);
  const std::vector<char> exact(bytes.begin(), bytes.end());
  const TensorFilter wanted = [](const std::string& name) { return !name.starts_with('_'); };
  for (const NamedTensor& named : parse(Storage::foreign(exact.data(), exact.size()), wanted))
    check_tensor(named.tensor);
}

std::vector<NamedTensor> parse_lone_npy(const Ref<Storage>& file, const TensorFilter&) {
  return {{"", parse_npy(as_text(*file))}};
}

}  // namespace

void try_params(std::string_view bytes) { try_tensors(bytes, parse_params); }

void try_tensor_file(std::string_view bytes) {
  try_tensors(bytes, bytes.starts_with('\x93') ? parse_lone_npy
                     : bytes.starts_with('P')  ? parse_npz
                                               : parse_safetensors);
}

}  // namespace relay::fuzz
