#include "tools/cli/common/fill.h"

#include <algorithm>

#include "runtime/adt.h"
#include "runtime/error.h"
#include "vm/elements.h"
#include "vm/random_key.h"

namespace relay {
namespace {

class Filler {
 public:
  Filler(const InputOptions& options, const TypeTable& types)
      : options_(options), types_(types), sizes_(options.dimensions) {
    for (const auto& [name, size] : sizes_) check_dimension_exists(name);
  }

  /// Notes the sizes that a given argument has for named dimensions.
  void learn_sizes(const ObjectRef& value, TypeId id) {
    const ValueType& type = types_.at(id);
    if (const auto* tensor = value.as<NDArray::Container>();
        tensor != nullptr && tensor->shape().size() == type.shape.size()) {
      for (size_t axis = 0; axis < type.shape.size(); ++axis) {
        if (!type.shape[axis].name.empty()) sizes_.emplace(type.shape[axis].name, tensor->shape()[axis]);
      }
    } else if (const auto* adt = value.as<ADT>(); adt != nullptr && type.kind == ValueType::Kind::Tuple) {
      for (size_t i = 0; i < type.parts.size(); ++i) learn_sizes(adt->field(i), type.parts[i]);
    }
  }

  ObjectRef make(const Parameter& parameter, TypeId id) {
    const ValueType& type = types_.at(id);
    if (type.kind == ValueType::Kind::Tensor) return make_tensor(type);
    if (type.kind != ValueType::Kind::Tuple) {
      fail("--fill makes only tensors and tuples, but %{} is {}\n  give it with -i {}=FILE.json",
           parameter.name, to_string(types_, parameter.type), parameter.name);
    }
    Ref<ADT> tuple = ADT::allocate(kTupleTag, type.parts.size());
    for (size_t i = 0; i < type.parts.size(); ++i) tuple->fields()[i] = make(parameter, type.parts[i]);
    return tuple;
  }

 private:
  void check_dimension_exists(const std::string& name) const {
    const auto has_it = [&](const ValueType& type) {
      return std::ranges::count(type.shape, name, &Dimension::name) != 0;
    };
    if (std::ranges::none_of(types_, has_it)) fail("--dim: no input has a dimension named '{}'", name);
  }

  NDArray make_tensor(const ValueType& type) {
    std::vector<int64_t> shape;
    for (const Dimension& dimension : type.shape) {
      shape.push_back(dimension.is_fixed() ? dimension.size
                                           : sizes_.emplace(dimension.name, 1).first->second);
    }
    NDArray tensor = NDArray::zeros(type.dtype, shape);
    if (options_.fill == Fill::Zeros) return tensor;
    const bool ones = options_.fill == Fill::Ones;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      // The complement keeps these numbers apart from those that the run's random operators draw.
      const uint64_t bits = random_key(~options_.seed, drawn_++);
      if (is_float(type.dtype)) {
        set_float_element(tensor, i, ones ? 1 : static_cast<double>(bits >> 40) * 0x1p-24);
      } else {
        set_integer_element(tensor, i, ones ? 1 : bits >> 63);
      }
    }
    return tensor;
  }

  const InputOptions& options_;
  const TypeTable& types_;
  std::map<std::string, int64_t> sizes_;
  uint64_t drawn_ = 0;
};

}  // namespace

void fill_arguments(std::span<ObjectRef> arguments, const InputOptions& options, const TypeTable& types,
                    const Signature& signature) {
  Filler filler(options, types);
  for (size_t i = 0; i < arguments.size(); ++i)
    filler.learn_sizes(arguments[i], signature.parameters[i].type);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i]) arguments[i] = filler.make(signature.parameters[i], signature.parameters[i].type);
  }
}

}  // namespace relay
