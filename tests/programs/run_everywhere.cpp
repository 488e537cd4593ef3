#include "tests/programs/run_everywhere.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "compiler/bytecode/signatures.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"
#include "compiler/tir/scalar.h"
#include "runtime/adt.h"
#include "vm/value_text.h"

namespace relay::compiler {
namespace {

constexpr const char* kName = "test.relay";

/// Relative to 1 plus the tensor's largest magnitude.
double tolerance_of(DType dtype) { return dtype == DType::Float64 ? 1e-9 : 2e-4; }

struct Outcome {
  ObjectRef value;
  std::string error;
};

Outcome attempt(const std::function<ObjectRef()>& run) {
  try {
    return {run(), {}};
  } catch (const Error& error) {
    return {nullptr, error.what()};
  } catch (const std::exception& error) {
    return {nullptr, std::string("internal: ") + error.what()};
  }
}

std::string difference(const NDArray& actual, const NDArray& expected) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || !std::ranges::equal(actual.shape(), expected.shape())) {
    return fmt::format("{} instead of {}", format_tensor_type(actual.dtype(), actual.shape()),
                       format_tensor_type(dtype, expected.shape()));
  }
  double largest = 0;
  for (int64_t i = 0; is_float(dtype) && i < expected.size(); ++i) {
    if (const double number = read_element(expected.data(), dtype, i).number; std::isfinite(number))
      largest = std::max(largest, std::abs(number));
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Scalar got = read_element(actual.data(), dtype, i);
    const Scalar wanted = read_element(expected.data(), dtype, i);
    if (got.bits == wanted.bits) continue;
    if (!is_float(dtype)) return fmt::format("{} instead of {} at element {}", got.bits, wanted.bits, i);
    if (std::isnan(got.number) && std::isnan(wanted.number)) continue;
    if (std::abs(got.number - wanted.number) <= tolerance_of(dtype) * (1 + largest)) continue;
    return fmt::format("{} instead of {} at element {} of {}", got.number, wanted.number, i,
                       format_shape(expected.shape()));
  }
  return {};
}

/// Empty if they agree. Tags may differ from one module to another.
std::string difference(const ObjectRef& actual, const ObjectRef& expected,
                       const std::function<bool(uint32_t, uint32_t)>& same_tag) {
  std::vector<std::pair<const ObjectRef*, const ObjectRef*>> pending = {{&actual, &expected}};
  while (!pending.empty()) {
    const auto [got, wanted] = pending.back();
    pending.pop_back();
    if (wanted->is<NDArray>()) {
      if (std::string text = difference(NDArray(*got), NDArray(*wanted)); !text.empty()) return text;
    } else if (const auto* parts = wanted->as<ADT>()) {
      const Ref<ADT> others = downcast<ADT>(*got);
      if (!same_tag(others->tag(), parts->tag()) || others->size() != parts->size())
        return "another constructor";
      for (size_t i = 0; i < parts->size(); ++i) pending.emplace_back(&others->field(i), &parts->field(i));
    }
  }
  return {};
}

/// By tag.
std::vector<std::string> constructor_names(const Module& module) {
  std::vector<std::string> names(1);
  for (const TypeDefinition& type : module.types) {
    for (const auto& constructor : type.constructors) names.push_back(constructor.name);
  }
  return names;
}

/// An error's place and cause, or only its cause, without the call stack.
std::string gist(const std::string& error, bool with_place) {
  const std::string line = error.substr(0, error.find('\n'));
  const size_t cause = line.find("error: ");
  return with_place || cause == std::string::npos ? line : line.substr(cause);
}

std::vector<ObjectRef> arguments_of(const TestProgram& program, bool with_weights) {
  std::vector<ObjectRef> arguments;
  for (const TestInput& input : program.inputs) {
    if (with_weights || !input.is_weight) arguments.push_back(input.value);
  }
  return arguments;
}

Ref<Executable> saved_and_loaded(const Program& program) {
  const std::string path = fmt::format("{}run_everywhere_{}.rvm", testing::TempDir(), getpid());
  save_program(program, path);
  Ref<Executable> executable = Executable::load(path);
  std::remove(path.c_str());
  return executable;
}

std::string readable(const ObjectRef& value, const Module& module) {
  SignatureBuilder signatures(module);
  signatures.signature_of(module.functions[module.find_function("main").value()]);
  std::string text;
  write_readable_value(value, std::move(signatures).finish(), [&](std::string_view piece) { text += piece; });
  text.pop_back();
  return text;
}

}  // namespace

NDArray int32(int32_t value) { return NDArray::copy_of(DType::Int32, {}, &value); }

NDArray floats(const std::vector<float>& values) {
  return NDArray::copy_of(DType::Float32, {{std::ssize(values)}}, values.data());
}

Module load_with_weights(const TestProgram& program) {
  Module module = load_relay_text(program.text, kName);
  NamedTensors weights;
  for (const TestInput& input : program.inputs) {
    if (input.is_weight) weights.emplace(input.name, input.value);
  }
  bind_to_main(module, weights);
  return module;
}

std::string run_everywhere(const TestProgram& program, const RunOptions& given) {
  std::string printed;
  bool passes_prints_on = false;
  RunOptions options = given;
  options.print = [&](std::string_view line) {
    // Floats may differ in their last digits.
    printed += line.find('.') == std::string_view::npos ? line : line.substr(0, line.find(':') + 1);
    if (passes_prints_on && given.print) given.print(line);
  };
  std::vector<std::string> names;
  const auto interpret = [&](const Module& module, bool with_weights) {
    names = constructor_names(module);
    return Interpreter(module, options)
        .call(module.find_function("main").value(), arguments_of(program, with_weights));
  };
  const auto execute = [&](Ref<Executable> executable, bool with_weights) {
    return VirtualMachine(std::move(executable), {.threads = 1, .run = options})
        .call("main", arguments_of(program, with_weights));
  };

  const Module typed = load_relay_text(program.text, kName);
  const Outcome reference = attempt([&] { return interpret(typed, true); });
  const std::vector<std::string> reference_names = names;
  const std::string reference_printed = printed;

  struct Engine {
    const char* name;
    bool keeps_places;
    std::function<ObjectRef()> run;
  };
  const std::vector<Engine> engines = {
      {"-O0", true,
       [&] { return execute(Executable::from_program(compile(typed, {.optimization_level = 0})), true); }},
      {"-O3", true, [&] { return execute(saved_and_loaded(compile(load_with_weights(program))), false); }},
      {"printed text", false,
       [&] {
         return interpret(load_relay_text(print_module(parse_module(program.text, kName)), kName), true);
       }},
      {"printed optimised text", false, [&] {
         Module module = load_with_weights(program);
         optimize(module, {});
         return interpret(load_relay_text(print_module(module), kName), false);
       }}};
  std::string mismatches;
  for (const Engine& engine : engines) {
    printed.clear();
    passes_prints_on = engine.name == std::string_view("-O3");
    const Outcome outcome = attempt(engine.run);
    std::string text;
    if (outcome.value && reference.value) {
      text = difference(outcome.value, reference.value, [&](uint32_t got, uint32_t wanted) {
        return names.at(got) == reference_names.at(wanted);
      });
    } else if (gist(outcome.error, engine.keeps_places) != gist(reference.error, engine.keeps_places)) {
      text = fmt::format("{}\nwhere the interpreter gives {}", outcome.value ? "a value" : outcome.error,
                         reference.value ? "a value" : reference.error);
    }
    if (text.empty() && printed != reference_printed)
      text = fmt::format("the prints\n{}instead of\n{}", printed, reference_printed);
    if (!text.empty()) mismatches += fmt::format("MISMATCH: {} gives {}\n", engine.name, text);
  }
  if (!mismatches.empty()) return mismatches;
  return reference.value ? readable(reference.value, typed) : reference.error;
}

std::string run_everywhere(const std::string& text, const std::vector<NDArray>& arguments,
                           const RunOptions& options) {
  TestProgram program = {text};
  for (const NDArray& argument : arguments) program.inputs.push_back({.value = argument});
  return run_everywhere(program, options);
}

}  // namespace relay::compiler
