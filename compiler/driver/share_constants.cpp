#include "compiler/driver/share_constants.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/support/fingerprint.h"

namespace relay::compiler {
namespace {

/// Most constants differ within so many bytes, and are read no further.
constexpr size_t kPrefixBytes = 256;

std::string_view contents_of(const NDArray& constant) { return {constant.data_as<char>(), constant.bytes()}; }

Fingerprint prefix_key(const NDArray& constant) {
  return Fingerprint()
      .add(to_string(constant.dtype()))
      .add(constant.bytes())
      .add(contents_of(constant).substr(0, kPrefixBytes));
}

}  // namespace

void share_constants(Program& program) {
  std::unordered_map<Fingerprint, std::vector<NDArray*>, Fingerprint::Hash> by_prefix;
  const auto add = [&](NDArray& constant) {
    if (constant.bytes() != 0) by_prefix[prefix_key(constant)].push_back(&constant);
  };
  std::ranges::for_each(program.constants, add);
  for (KernelSet& set : program.kernel_sets) {
    for (ConstantOverride& replacement : set.constants) add(replacement.value);
  }
  for (const auto& [prefix, alike] : by_prefix) {
    const auto is_elsewhere = [&first = *alike[0]](const NDArray* other) {
      return other->data() != first.data();
    };
    if (std::ranges::none_of(alike, is_elsewhere)) continue;
    std::unordered_map<std::string_view, NDArray> by_contents;
    for (NDArray* constant : alike) {
      const NDArray& first = by_contents.try_emplace(contents_of(*constant), *constant).first->second;
      if (first.data() != constant->data())
        *constant = NDArray::view(first, first.data(), constant->dtype(), constant->shape());
    }
  }
}

}  // namespace relay::compiler
