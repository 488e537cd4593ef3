#pragma once

// Passing values between executables, whose types and constructor tags are numbered apart.

#include <map>
#include <string>
#include <vector>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

/// The receiver's tag for each of the sender's that differs.
using TagMap = std::map<uint32_t, uint32_t>;

/// `value` under the receiver's tags, sharing its tensors.
ObjectRef retag(const ObjectRef& value, const TagMap& tags);

/// Whether values of the type hold only tensors. Closures belong to one executable, and references to one
/// thread.
bool is_plain_data(const TypeTable& types, TypeId type);

/// Decides whether connected ports can ever agree. It remembers which sizes the connections so far have made
/// equal, so it also finds a conflict that passes through named dimensions.
class TypeMatcher {
 public:
  struct End {
    const TypeTable& types;
    TypeId type;
    std::string scope;              ///< Tells the module from all others.
    std::string port;               ///< Tells the port from the module's others.
    bool names_are_labels = false;  ///< Whether the module lets dimensions of one name differ.
  };

  /// Throws an Error with the reason, which may be empty if the two types show it, unless a value can fit
  /// both.
  TagMap match(const End& sender, const End& receiver);

 private:
  struct Size {
    size_t parent;
    int64_t value;
  };

  size_t size_of(const End& end, const Dimension& dimension, const std::string& position);
  void unify(size_t first, size_t second);

  std::vector<Size> sizes_;
  std::map<std::string, size_t> size_by_key_;
};

}  // namespace relay
