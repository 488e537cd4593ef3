#pragma once

// An *update* is an operator or a kernel that changes a tensor in place, unless the old value is still
// needed.

#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// The arguments that the binding updates.
std::vector<Value> updated_arguments(const Function& function, const Binding& binding);

/// Where the tensors of one function are updated.
class UpdatePlaces {
 public:
  explicit UpdatePlaces(const Function& function);

  /// Whether an argument of `reader` is updated between it and the binding of `later`.
  bool has_update_between(const Binding& reader, Value later) const;

 private:
  /// By value: how many bindings come before it, and the value that it reshapes, or else itself.
  std::vector<int> positions_;
  std::vector<int> origins_;
  /// By origin: the positions of its updates, in order.
  std::unordered_map<int, std::vector<int>> updates_;
};

}  // namespace relay::compiler
