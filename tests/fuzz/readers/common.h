#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "vm/virtual_machine.h"

namespace relay::fuzz {

/// A valid input may ask for any amount of memory, or run for ever.
inline constexpr size_t kMemoryLimit = size_t{64} << 20;
inline const RunOptions kRunLimits = {
    .max_call_depth = 10'000, .max_memory = kMemoryLimit, .timeout_seconds = 0.02};

/// Writes a file in a folder of this process's own, and returns its path.
std::string scratch_file(const std::string& name, std::string_view contents);

/// Calls a function on made-up arguments, and writes its result as text. The run may fail.
void try_call(const TypeTable& types, const Signature& signature,
              const std::function<ObjectRef(std::span<const ObjectRef>)>& call);

}  // namespace relay::fuzz
