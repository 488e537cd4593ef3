#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "runtime/storage.h"

namespace relay::compiler::onnx {

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  /// A model in memory has no path, and so no files.
  explicit ExternalData(std::optional<std::string> model_path) : model_path_(std::move(model_path)) {}

  struct Part {
    Ref<Storage> file;
    size_t offset;
  };

  /// Finds `bytes` bytes, given a tensor's `external_data` entries. Refuses a file outside the model's
  /// folder.
  Part find(const std::map<std::string, std::string>& entries, size_t bytes);

 private:
  std::string resolve(const std::string& location) const;

  std::optional<std::string> model_path_;
  std::map<std::string, Ref<Storage>> files_;
};

}  // namespace relay::compiler::onnx
