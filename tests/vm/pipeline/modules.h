#pragma once

#include "tests/runtime/helpers.h"
#include "vm/assembler.h"
#include "vm/pipeline/pipeline.h"

namespace relay::test {

inline constexpr int32_t kFails = -1;
inline constexpr int32_t kNeverEnds = -2;

inline NDArray scalar(int32_t value) { return NDArray::copy_of(DType::Int32, {}, &value); }

inline Assembler::Field reg(int64_t number) { return {Operand::of(Operand::Kind::Register, number).word}; }

inline Program program_of(TypeTable types, std::vector<Parameter> parameters, Assembler code) {
  const auto last_type = static_cast<TypeId>(types.size() - 1);
  Program program{.types = std::move(types), .strings = {"unlucky input"}};
  program.functions.push_back({.name = "main",
                               .signature = {std::move(parameters), last_type},
                               .exported = true,
                               .registers = 2,
                               .code = std::move(code).finish()});
  return program;
}

/// main(x: int32, y: int32) is x + y, unless x is kFails or kNeverEnds.
inline Program adder() {
  Assembler code;
  const Assembler::Label start = code.new_label();
  const Assembler::Label may_loop = code.new_label();
  const Assembler::Label add = code.new_label();
  code.bind(start);
  code.emit(Opcode::JumpNotEqualImm, {reg(0), {static_cast<uint32_t>(kFails)}, {may_loop}});
  code.emit(Opcode::Fail, {{0}, {}});
  code.bind(may_loop);
  code.emit(Opcode::JumpNotEqualImm, {reg(0), {static_cast<uint32_t>(kNeverEnds)}, {add}});
  code.emit(Opcode::Loop, {{start}});
  code.bind(add);
  code.emit(Opcode::AddI32, {reg(0), reg(0), reg(1)});
  code.emit(Opcode::Return, {reg(0)});
  return program_of({{.kind = ValueType::Kind::Tensor, .dtype = DType::Int32}}, {{"x", 0}, {"y", 0}}, code);
}

/// main(x) is x, of the table's last type.
inline Program identity(const TypeTable& types) {
  Assembler code;
  code.emit(Opcode::Return, {reg(0)});
  return program_of(types, {{"x", static_cast<TypeId>(types.size() - 1)}}, code);
}

inline Program vector_identity(const Dimension& length) {
  return identity({{.kind = ValueType::Kind::Tensor, .dtype = DType::Int32, .shape = {length}}});
}

class PipelineTest : public testing::Test {
 protected:
  PipelineTest() {
    save_program(adder(), folder.path("add.rvm"));
    save_program(vector_identity({.name = "n"}), folder.path("any.rvm"));
  }

  Pipeline start(const std::string& json) const {
    return Pipeline(read_pipeline_config(folder.write("p.json", json)));
  }

  /// Why the configuration is refused, without the folder in its paths.
  std::string refusal(const std::string& json) const {
    std::string message = error_from([&] { start(json); });
    for (size_t at = 0; (at = message.find(folder.path())) != std::string::npos;)
      message.erase(at, folder.path().size());
    return message;
  }

  TemporaryFolder folder;
};

/// The pipeline's next result, as its scalar outputs.
inline std::vector<int32_t> next_scalars(Pipeline& pipeline) {
  const PipelineResult result = pipeline.get_output().value();
  EXPECT_EQ(result.error, "");
  std::vector<int32_t> values;
  for (const ObjectRef& output : result.outputs) values.push_back(elements_of<int32_t>(output).at(0));
  return values;
}

}  // namespace relay::test
