#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

namespace relay::compiler {

/// A map that forgets what a branch learnt when the branch ends.
template <typename Key, typename Mapped, typename Hash = std::hash<Key>>
class ScopedMap {
 public:
  class Scope {
   public:
    explicit Scope(ScopedMap& map) : map_(map), size_(map.added_.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      for (; map_.added_.size() > size_; map_.added_.pop_back()) map_.entries_.erase(map_.added_.back());
    }

   private:
    ScopedMap& map_;
    size_t size_;
  };

  const Mapped* find(const Key& key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : &entry->second;
  }

  /// A key that is present keeps its value.
  const Mapped& add(const Key& key, Mapped value) {
    const auto [entry, is_new] = entries_.try_emplace(key, std::move(value));
    if (is_new) added_.push_back(key);
    return entry->second;
  }

 private:
  std::unordered_map<Key, Mapped, Hash> entries_;
  std::vector<Key> added_;
};

}  // namespace relay::compiler
