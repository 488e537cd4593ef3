#include "vm/pipeline/config_json.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/file.h"
#include "runtime/wording.h"

namespace relay {

template <typename Read>
auto ConfigNode::placed(Read read) const {
  try {
    return read();
  } catch (const Error& error) {
    refuse(error.what());
  }
}

ConfigNode ConfigNode::member(std::string_view key, const JsonValue& value) const {
  return {value, file_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

std::optional<ConfigNode> ConfigNode::find(std::string_view key) const {
  const JsonValue* found = placed([&] { return value_->find(key); });
  return found != nullptr ? std::optional(member(key, *found)) : std::nullopt;
}

ConfigNode ConfigNode::at(std::string_view key) const {
  return member(key, *placed([&] { return &value_->at(key); }));
}

std::vector<ConfigNode> ConfigNode::items() const {
  std::vector<ConfigNode> nodes;
  for (const JsonValue& item : placed([&] { return value_->list(); })) {
    nodes.emplace_back(item, file_, fmt::format("{}[{}]", path_, nodes.size()));
  }
  return nodes;
}

std::vector<ConfigNode> ConfigNode::items_of(std::string_view key) const {
  const std::optional<ConfigNode> list = find(key);
  return list ? list->items() : std::vector<ConfigNode>();
}

std::vector<std::pair<std::string, ConfigNode>> ConfigNode::members() const {
  std::vector<std::pair<std::string, ConfigNode>> nodes;
  std::unordered_set<std::string_view> seen;
  for (const auto& [key, value] : placed([&] { return value_->members(); })) {
    if (!seen.insert(key).second) refuse(fmt::format("the key \"{}\" appears twice", key));
    nodes.emplace_back(key, member(key, value));
  }
  return nodes;
}

void ConfigNode::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, node] : members()) {
    if (std::ranges::find(keys, key) == keys.end())
      node.refuse("unknown key; the keys here are " + comma_separated(keys));
  }
}

std::string ConfigNode::string() const {
  return std::string(placed([&] { return value_->string(); }));
}

bool ConfigNode::boolean() const {
  if (!value_->is<bool>()) refuse("expected true or false, found " + value_->describe());
  return *value_->get_if<bool>();
}

int64_t ConfigNode::integer(int64_t least, int64_t most) const {
  const int64_t value = placed([&] { return value_->integer(); });
  if (value < least || value > most)
    refuse(fmt::format("expected an integer from {} to {}, found {}", least, most, value));
  return value;
}

std::string ConfigNode::file_path() const {
  const std::string path = string();
  if (path.empty() || path.find('\0') != std::string::npos) refuse("expected a path");
  return path.starts_with('/') ? path : folder() + path;
}

ConfigDocument::ConfigDocument(const std::string& path) : ConfigDocument(read_file(path), path) {}

ConfigDocument::ConfigDocument(std::string_view json, std::string origin) : origin_(std::move(origin)) {
  refuse_mistaken_file(origin_, json);
  try {
    document_.emplace(json);
  } catch (const Error& error) {
    fail("{}: {}", origin_, error.what());
  }
}

}  // namespace relay
