#include "compiler/bytecode/draft.h"

#include "vm/register.h"

namespace relay::compiler::bytecode {

std::optional<int64_t> Arg::known_bits() const {
  if (kind == Kind::Size) return size.constant();
  if (kind != Kind::Constant || constant.rank() != 0) return std::nullopt;
  return load_scalar(constant.dtype(), constant.data()).bits;
}

Args size_args(std::span<const Dim> sizes) {
  Args args;
  args.reserve(sizes.size());
  for (const Dim& size : sizes) args.push_back(Arg::of(size));
  return args;
}

}  // namespace relay::compiler::bytecode
