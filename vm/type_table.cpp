#include "vm/type_table.h"

#include <span>

#include "runtime/wording.h"

namespace relay {
namespace {

/// Shared parts can make a type's text exponential in the size of the table.
constexpr size_t kLongestText = 1000;

class TypePrinter {
 public:
  explicit TypePrinter(const TypeTable& types) : types_(types) {}

  std::string print(TypeId id) && {
    add(id);
    return std::move(text_);
  }

 private:
  void add(TypeId id) {
    const ValueType& type = types_.at(id);
    const std::span<const TypeId> parts = type.parts;
    switch (type.kind) {
      case ValueType::Kind::Tensor: add_tensor(type); break;
      case ValueType::Kind::Tuple: add_list("(", parts, parts.size() == 1 ? ",)" : ")"); break;
      case ValueType::Kind::Data:
        text_ += type.name;
        if (!parts.empty()) add_list("[", parts, "]");
        break;
      case ValueType::Kind::Function:
        add_list("fn(", parts.first(parts.size() - 1), ") -> ");
        add_list("", parts.last(1), "");
        break;
      case ValueType::Kind::Reference: add_list("Ref[", parts, "]"); break;
    }
  }

  void add_list(std::string_view open, std::span<const TypeId> items, std::string_view close) {
    text_ += open;
    for (size_t i = 0; i < items.size(); ++i) {
      if (i != 0) text_ += ", ";
      if (text_.size() > kLongestText) {
        text_ += "...";
        break;
      }
      add(items[i]);
    }
    text_ += close;
  }

  void add_tensor(const ValueType& type) {
    if (type.has_open_rank) {
      text_ += "Tensor[?, " + std::string(to_string(type.dtype)) + "]";
      return;
    }
    if (type.shape.empty()) {
      text_ += to_string(type.dtype);
      return;
    }
    const auto show = [](const Dimension& dimension) -> std::string {
      if (dimension.is_fixed()) return std::to_string(dimension.size);
      return dimension.name.empty() ? "?" : dimension.name;
    };
    text_ += "Tensor[(" + comma_separated(type.shape, show) + "), ";
    text_ += to_string(type.dtype);
    text_ += "]";
  }

  const TypeTable& types_;
  std::string text_;
};

}  // namespace

Signature signature_of(const TypeTable& types, TypeId function) {
  const std::vector<TypeId>& parts = types.at(function).parts;
  Signature signature{.result = parts.back()};
  for (size_t i = 0; i + 1 < parts.size(); ++i)
    signature.parameters.push_back({"p" + std::to_string(i), parts[i]});
  return signature;
}

std::string to_string(const TypeTable& types, TypeId type) { return TypePrinter(types).print(type); }

std::string to_string(const TypeTable& types, const Signature& signature) {
  const auto show = [&](const Parameter& one) { return "%" + one.name + ": " + to_string(types, one.type); };
  return "(" + comma_separated(signature.parameters, show) + ") -> " + to_string(types, signature.result);
}

}  // namespace relay
