#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/module.h"
#include "vm/type_table.h"

namespace relay::compiler {

/// Translates the types of a typed module, which must outlive it, into the table that hosts see.
class SignatureBuilder {
 public:
  explicit SignatureBuilder(const Module& module) : module_(module) {}

  Signature signature_of(const Function& function);
  /// For a closure inside `function`.
  Signature signature_of(const Function& function, std::span<const Parameter> parameters, const Type& result);
  /// Enters a type that holds no symbols.
  TypeId add(const Type& type);

  TypeTable finish() &&;

 private:
  TypeId intern(ValueType entry, const Type& source);
  TypeId convert(const Type& type);
  Dimension convert(const Dim& dim);

  const Module& module_;
  TypeTable table_;
  std::vector<Type> sources_;
  std::vector<int> depths_;
  std::map<std::string, TypeId> ids_;
  /// Keeps each type alive, so that its address stays its own.
  std::unordered_map<const TypeNode*, std::pair<Type, TypeId>> converted_;
  /// The symbols of the signature at hand, under names that differ.
  std::unordered_map<Dim, std::string, Dim::Hash> names_;
  std::map<std::string, int> name_uses_;
  bool names_are_labels_ = false;
};

}  // namespace relay::compiler
