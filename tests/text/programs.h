#pragma once

// Running Relay text in the reference interpreter, for tests that show a program beside its result.

#include <gmock/gmock.h>

#include <string>

#include "compiler/interpreter/interpreter.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"
#include "compiler/tir/scalar.h"
#include "compiler/types/infer.h"
#include "runtime/adt.h"

namespace relay::compiler {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

inline Module typed(const std::string& text, const InferOptions& options = {}) {
  return infer_types(parse_module(text, "test.relay"), options);
}

/// A scalar as a number, any other tensor as the flat list of its elements.
inline std::string show(const Module& module, const ObjectRef& value) {
  std::string text;
  if (value.is<NDArray>()) {
    const NDArray tensor(value);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const Scalar element = read_element(tensor.data(), tensor.dtype(), i);
      text += i > 0 ? " " : "";
      text += is_float(tensor.dtype()) ? fmt::format("{}", element.number) : fmt::format("{}", element.bits);
    }
    return tensor.rank() == 0 ? text : "[" + text + "]";
  }
  const ADT& data = *value.as<ADT>();
  for (const ObjectRef& field : data.fields()) text += (text.empty() ? "" : ", ") + show(module, field);
  uint32_t tag = kTupleTag;
  for (const TypeDefinition& type : module.types) {
    for (const auto& constructor : type.constructors) {
      if (++tag == data.tag()) return text.empty() ? constructor.name : constructor.name + "(" + text + ")";
    }
  }
  return "(" + text + ")";
}

inline std::string run_main(const Module& module) {
  return show(module, Interpreter(module).call(module.find_function("main").value(), {}));
}

/// The result of @main, which must be the same after the parsed or the typed module is printed and read back.
inline std::string run(const std::string& text) {
  const Module parsed = parse_module(text, "test.relay");
  const Module module = infer_types(parsed);
  const std::string result = run_main(module);
  for (const std::string& printed : {print_module(parsed), print_module(module)}) {
    EXPECT_EQ(run_main(typed(printed)), result) << printed;
  }
  return result;
}

inline std::string eval(const std::string& body) { return run("def @main() { " + body + " }"); }

inline std::string result_type(const std::string& text, const InferOptions& options = {}) {
  const Module module = typed(text, options);
  return to_string(module.functions[module.find_function("main").value()].result_type);
}

template <typename Action>
std::string error_from(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string compile_error(const std::string& text, const InferOptions& options = {}) {
  return error_from([&] { typed(text, options); });
}

inline std::string run_error(const std::string& text) {
  const Module module = typed(text);
  return error_from([&] { run_main(module); });
}

inline std::string repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

/// @iota(n) is 0, 1, ..., with a length that is known only at run time.
inline const std::string kIota = R"(
  def @iota(%n: int32) -> Tensor[(?), float32] { cast(arange(0, %n, 1, dtype="int32"), dtype="float32") }
)";

}  // namespace relay::compiler
