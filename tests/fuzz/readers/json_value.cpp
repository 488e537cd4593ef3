#include "runtime/memory.h"
#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"
#include "tools/cli/common/json_input.h"
#include "vm/check_arguments.h"
#include "vm/value_text.h"

namespace relay::fuzz {
namespace {

TypeTable sample_types() {
  using enum ValueType::Kind;
  constexpr TypeId kScalar = 0;
  constexpr TypeId kMatrix = 1;
  constexpr TypeId kPair = 2;
  constexpr TypeId kList = 3;
  TypeTable types = {
      {.kind = Tensor, .dtype = DType::Int32},
      {.kind = Tensor, .shape = {{.name = "n"}, {}}},
      {.kind = Tuple, .parts = {kScalar, kMatrix}},
      {.kind = Data, .name = "List", .constructors = {{"Cons", 1, {kScalar, kList}}, {"Nil", 2, {}}}},
      {.kind = Reference, .parts = {kScalar}},
      {.kind = Tuple, .parts = {kPair, kList}},
      {.kind = Tuple},
      {.kind = Function, .parts = {kScalar}},
      {.kind = Tensor, .shape = {{}, {.size = 2}, {}}},
  };
  for (int dtype = 0; dtype < kDTypeCount; ++dtype)
    types.push_back({.kind = Tensor, .dtype = static_cast<DType>(dtype), .shape = {{}}});
  return types;
}

std::string json_of(const ObjectRef& value, const TypeTable& types) {
  std::string text;
  write_json_value(value, types, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace

void try_json_value(std::string_view bytes) {
  static const TypeTable types = sample_types();
  MemoryBudget budget(kMemoryLimit);
  const MemoryBudget::Scope scope(budget);
  bool fits = false;
  for (TypeId type = 0; type < types.size(); ++type) {
    ObjectRef value;
    try {
      value = parse_json_value(bytes, types, type);
      check_arguments(types, {.parameters = {{"x", type}}}, "@f", {&value, 1});
    } catch (const Error&) {
      continue;
    }
    fits = true;
    write_readable_value(value, types, [](std::string_view) {});
    const std::string text = json_of(value, types);
    try {
      ensure(json_of(parse_json_value(text, types, type), types) == text, "a value reads back exactly");
    } catch (const Error& error) {
      internal_error(error.what());
    }
  }
  if (!fits) fail("the value fits no type");
}

}  // namespace relay::fuzz
