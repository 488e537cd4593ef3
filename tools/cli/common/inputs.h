#pragma once

// The arguments of a call, from the command line's -i and --fill.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

enum class Fill : uint8_t { Nothing, Zeros, Ones, Random };

struct InputOptions {
  /// Each is FILE.npy, FILE.json or a JSON literal, with or without "NAME=" before it, or a file of named
  /// tensors.
  std::vector<std::string> inputs;
  Fill fill = Fill::Nothing;
  /// Sizes for the named dimensions of filled inputs. Others follow the given inputs, or are 1.
  std::map<std::string, int64_t> dimensions;
  uint64_t seed = 0;
};

/// One argument for each parameter, checked against the signature. `callee` is how messages name the
/// function, such as "@main".
std::vector<ObjectRef> read_inputs(const InputOptions& options, const TypeTable& types,
                                   const Signature& signature, std::string_view callee);

/// Reads FILE.npy, FILE.json or a literal as a value of `type`.
ObjectRef read_value(const std::string& source, const TypeTable& types, TypeId type);

}  // namespace relay
