#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "runtime/ndarray.h"

namespace relay::compiler::onnx {

/// Changes to a model's main graph, made as it is read. They are ONNX Runtime's session options, so a name
/// that the model lacks is no error.
struct Overrides {
  /// Lengths for the inputs' axes. A denotation is in lower case.
  std::map<std::string, int64_t> lengths_by_name;
  std::map<std::string, int64_t> lengths_by_denotation;
  /// Values in place of the stored ones, which are then not read.
  std::map<std::string, NDArray> initializers;
  /// Inputs that lose their initializers, so that each run gives them.
  std::set<std::string> fed_inputs;
  /// The bytes of external data files, by their location.
  std::map<std::string, NDArray> data_files;
  /// If not empty, other external data is here, and not beside the model.
  std::string data_folder;
  /// For inputs that declare none; of a sequence or an optional, the rank of its tensors.
  std::map<std::string, size_t> ranks;
  /// If an input still has no rank, the model is only checked and described. Its function takes and gives
  /// nothing.
  bool waits_for_ranks = false;
};

}  // namespace relay::compiler::onnx
