#pragma once

// What becomes of a call's result: the command line's -o and --expect.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tensor_file.h"
#include "vm/type_table.h"

namespace relay {

/// A float matches when |actual - expected| <= absolute + relative * |expected|. What is not set follows the
/// expected tensor's type and largest value.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct ResultOptions {
  std::string output;    ///< Where to write the result. If empty, it is printed.
  std::string expected;  ///< What to compare it with, if anything.
  Tolerance tolerance;
};

/// Writes or prints the result, and then throws an Error that shows the difference if it is not the expected
/// one.
void deliver_result(const ObjectRef& result, const ResultOptions& options, const TypeTable& types,
                    const Signature& signature);

/// Whether the path tells a format: .npz, .npy, .json, or /dev/stdout for JSON.
bool is_result_path(std::string_view path);

/// The result's tensors, depth first, under distinct names: the model's, or else output_0, output_1 and so
/// on.
std::vector<NamedTensor> result_tensors(const ObjectRef& result, const Signature& signature);

}  // namespace relay
