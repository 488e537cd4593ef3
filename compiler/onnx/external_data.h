#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "compiler/onnx/overrides.h"
#include "runtime/storage.h"

namespace relay::compiler::onnx {

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  /// A model in memory has no path, and so only the files that `overrides` give. Those must outlive this.
  ExternalData(std::optional<std::string> model_path, const Overrides& overrides)
      : model_path_(std::move(model_path)), overrides_(overrides) {}

  struct Part {
    Ref<Storage> file;
    size_t offset;
  };

  /// Finds `bytes` bytes, given a tensor's `external_data` entries. Refuses a file outside the model's
  /// folder.
  Part find(const std::map<std::string, std::string>& entries, size_t bytes);

 private:
  Ref<Storage> read(const std::string& location) const;
  std::string checked_path(const std::string& location) const;

  std::optional<std::string> model_path_;
  const Overrides& overrides_;
  std::map<std::string, Ref<Storage>> files_;
};

}  // namespace relay::compiler::onnx
