#pragma once

#include <memory>
#include <string>
#include <vector>

#include "vm/c_api/relay_vm.h"
#include "vm/executable.h"

namespace relay::c_api {

/// What every RelayType is.
struct CatalogType : RelayType {
  Executable* executable;
  TypeId id;
};

/// An executable's types and signatures as C structs, which live as long as the catalog.
class Catalog {
 public:
  explicit Catalog(Ref<Executable> executable);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  const Ref<Executable>& executable() const { return executable_; }
  const RelayType* type(TypeId id) const { return &types_.at(id); }
  /// Of the exported functions.
  const std::vector<RelaySignature>& signatures() const { return signatures_; }

 private:
  /// Gives a value a lasting address.
  template <typename T>
  const T* keep(T value);
  /// A lasting array of `convert(item)` for each item.
  template <typename Items, typename Convert>
  auto keep_array(const Items& items, Convert convert);

  RelayType describe_type(TypeId id);
  RelaySignature describe_function(const FunctionInfo& function);

  Ref<Executable> executable_;
  std::vector<CatalogType> types_;
  std::vector<RelaySignature> signatures_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace relay::c_api

struct RelayExecutable : relay::c_api::Catalog {
  using Catalog::Catalog;
};
