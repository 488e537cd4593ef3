#include "tools/cli/common/json_input.h"

#include "runtime/adt.h"
#include "runtime/error.h"
#include "runtime/json.h"
#include "runtime/reference.h"
#include "runtime/wording.h"
#include "tools/cli/common/json_tensor.h"

namespace relay {
namespace {

const ConstructorType& find_constructor(const ValueType& type, std::string_view name) {
  for (const ConstructorType& constructor : type.constructors) {
    if (constructor.name == name) return constructor;
  }
  fail("{} has no constructor \"{}\"; it has {}", type.name, name,
       list_or_none(type.constructors, &ConstructorType::name));
}

class ValueReader {
 public:
  explicit ValueReader(const TypeTable& types) : types_(types) {}

  ObjectRef read(const JsonValue& json, TypeId type) {
    try {
      ObjectRef root = start(json, type);
      while (!stack_.empty()) advance();
      return root;
    } catch (const Error& error) {
      if (stack_.empty()) throw;
      fail("at {}: {}", place(), error.what());
    }
  }

 private:
  /// A tuple, constructor value or reference whose children are being read.
  struct Frame {
    ObjectRef container;
    std::span<const JsonValue> children;
    std::span<const TypeId> types;
    size_t started = 0;
    ObjectRef content;  // A reference is given it only once it is complete.
  };

  void advance() {
    Frame& frame = stack_.back();
    if (frame.started == frame.children.size()) {
      if (auto* cell = frame.container.as<Reference>()) cell->write(std::move(frame.content));
      return stack_.pop_back();
    }
    const size_t index = frame.started++;
    const size_t depth = stack_.size() - 1;
    ObjectRef child = start(frame.children[index], frame.types[index]);
    auto* adt = stack_[depth].container.as<ADT>();
    (adt != nullptr ? adt->fields()[index] : stack_[depth].content) = std::move(child);
  }

  /// A tensor, or a container that advance() will fill.
  ObjectRef start(const JsonValue& json, TypeId id) {
    const ValueType& type = types_.at(id);
    switch (type.kind) {
      case ValueType::Kind::Tensor: return tensor_from_json(json, type);
      case ValueType::Kind::Tuple:
        if (!json.is<JsonValue::List>() || json.list().size() != type.parts.size()) {
          mismatch(json, id, fmt::format("a list of {}", type.parts.size()));
        }
        return push(ADT::allocate(kTupleTag, type.parts.size()), json.list(), type.parts);
      case ValueType::Kind::Data:
        if (!json.is<JsonValue::Object>()) mismatch(json, id, R"({"constructor": ..., "fields": [...]})");
        return start_constructor(json, type);
      case ValueType::Kind::Reference:
        if (!json.is<JsonValue::Object>()) mismatch(json, id, R"({"reference": ...})");
        return push(make_object<Reference>(nullptr), {&json.at("reference"), 1}, type.parts);
      case ValueType::Kind::Function: break;
    }
    fail("a function ({}) cannot be given as JSON", to_string(types_, id));
  }

  ObjectRef start_constructor(const JsonValue& json, const ValueType& type) {
    const ConstructorType& constructor = find_constructor(type, json.at("constructor").string());
    const JsonValue* listed = json.find("fields");
    const std::span<const JsonValue> fields =
        listed != nullptr ? listed->list() : std::span<const JsonValue>();
    if (fields.size() != constructor.fields.size()) {
      fail("{} has {}, not {}", constructor.name, count_of(constructor.fields.size(), "field"),
           fields.size());
    }
    return push(ADT::allocate(constructor.tag, fields.size()), fields, constructor.fields);
  }

  ObjectRef push(ObjectRef container, std::span<const JsonValue> children, std::span<const TypeId> types) {
    stack_.push_back({container, children, types});
    return container;
  }

  [[noreturn]] void mismatch(const JsonValue& json, TypeId type, std::string_view form) const {
    fail("{} is written as {}, not as {}", to_string(types_, type), form, json.describe());
  }

  /// The last steps of the path to the child being read, such as "[0].fields[1]".
  std::string place() const {
    constexpr size_t kShownSteps = 8;
    const size_t hidden = stack_.size() - std::min(stack_.size(), kShownSteps);
    std::string path = hidden == 0 ? "" : fmt::format("({} levels down)", hidden);
    for (const Frame& frame : std::span(stack_).subspan(hidden)) {
      const auto* adt = frame.container.as<ADT>();
      path += adt == nullptr ? ".reference"
                             : fmt::format("{}[{}]", adt->is_tuple() ? "" : ".fields", frame.started - 1);
    }
    return path;
  }

  const TypeTable& types_;
  std::vector<Frame> stack_;
};

}  // namespace

ObjectRef parse_json_value(std::string_view text, const TypeTable& types, TypeId type) {
  std::optional<JsonDocument> document;
  try {
    document.emplace(text);
  } catch (const Error& error) {
    // Python's json module writes these without quotes.
    if (text.find("NaN") == std::string_view::npos && text.find("Infinity") == std::string_view::npos) throw;
    fail("{}\n  NaN and infinities need quotes: \"NaN\", \"Infinity\", \"-Infinity\"", error.what());
  }
  return ValueReader(types).read(document->root(), type);
}

}  // namespace relay
