#pragma once

// What the readers of the two configuration formats share.

#include <initializer_list>
#include <optional>

#include "runtime/json.h"
#include "vm/pipeline/config.h"

namespace relay {

/// A JSON value that knows its place, and names it in every Error.
class ConfigNode {
 public:
  ConfigNode(const JsonValue& value, std::string file, std::string path = "")
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  const JsonValue& value() const { return *value_; }
  std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  [[noreturn]] void refuse(std::string_view why) const { fail("{}: {}", place(), why); }

  std::optional<ConfigNode> find(std::string_view key) const;
  ConfigNode at(std::string_view key) const;
  std::vector<ConfigNode> items() const;
  /// The items of a member that may be left out.
  std::vector<ConfigNode> items_of(std::string_view key) const;
  std::vector<std::pair<std::string, ConfigNode>> members() const;
  void allow_only(std::initializer_list<std::string_view> keys) const;

  std::string string() const;
  bool boolean() const;
  int64_t integer(int64_t least, int64_t most) const;
  /// A string taken as a path from the file's folder.
  std::string file_path() const;
  /// The file's folder with its final slash, or nothing.
  std::string folder() const { return file_.substr(0, file_.rfind('/') + 1); }

 private:
  template <typename Read>
  auto placed(Read read) const;
  ConfigNode member(std::string_view key, const JsonValue& value) const;

  const JsonValue* value_;
  std::string file_;
  std::string path_;
};

class ConfigDocument {
 public:
  explicit ConfigDocument(const std::string& path);
  ConfigDocument(std::string_view json, std::string origin);

  ConfigNode root() const { return {document_->root(), origin_}; }

 private:
  std::string origin_;
  std::optional<JsonDocument> document_;
};

/// `root` is TVM's {"load_config", "pipeline_config"}.
PipelineConfig read_tvm_pipeline_config(const ConfigNode& root);

}  // namespace relay
