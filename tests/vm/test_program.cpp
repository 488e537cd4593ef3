#include "tests/vm/test_program.h"

#include "runtime/file.h"
#include "vm/cpu_features.h"

namespace relay::testing {

TestProgram::TestProgram() {
  using Kind = ValueType::Kind;
  types = {
      {.kind = Kind::Tensor, .dtype = DType::Int32},
      {.kind = Kind::Tensor, .shape = {{}}},
      {.kind = Kind::Tensor, .shape = {{.name = "n"}}},
      {.kind = Kind::Tensor, .shape = {{2}, {}}},
      {.kind = Kind::Data, .name = "List", .constructors = {{"Cons", kCons, {kInt, kList}}, {"Nil", kNil}}},
      {.kind = Kind::Tuple, .parts = {kVector, kVector}},
      {.kind = Kind::Function, .parts = {kInt, kInt}},
      {.kind = Kind::Reference, .parts = {kInt}},
      {.kind = Kind::Tensor, .dtype = DType::UInt64},
  };
}

uint32_t TestProgram::constant(NDArray value) {
  constants.push_back(std::move(value));
  return Operand::of(Operand::Kind::Constant, std::ssize(constants) - 1).word;
}

uint32_t TestProgram::string(std::string text) {
  strings.push_back(std::move(text));
  return word(strings.size() - 1);
}

FunctionInfo& TestProgram::define(std::string name, const std::vector<TypeId>& parameters, TypeId result,
                                  uint32_t registers, const std::function<void(Assembler&)>& write) {
  FunctionInfo function{
      .name = std::move(name), .signature = {.result = result}, .exported = true, .registers = registers};
  char letter = 'a';
  for (const TypeId type : parameters)
    function.signature.parameters.push_back({std::string(1, letter++), type});
  Assembler code;
  write(code);
  function.code = std::move(code).finish();
  return functions.emplace_back(std::move(function));
}

KernelSet& TestProgram::add_kernels(int version) {
  kernels = {
      {.name = "add",
       .operators = {"add"},
       .inputs = 2,
       .outputs = 1,
       .sizes = 1,
       .flops = {{1, {0}}},
       .bytes = {{12, {0}}}},
      {.name = "version", .outputs = 1},
      {.name = "refuse", .checks = {"the first check", "the second check"}},
      {.name = "spin"},
      {.name = "use_scratch", .sizes = 1},
  };
  return kernel_sets.emplace_back(
      KernelSet{.target = "baseline",
                .architecture = std::string(host_architecture()),
                .library = read_file(version == 1 ? KERNEL_LIBRARY_1 : KERNEL_LIBRARY_2)});
}

void define_sum_to(TestProgram& program) {
  const uint32_t self = word(program.functions.size());
  uint32_t call_offset = 0;
  FunctionInfo& function = program.define("sum_to", {kInt}, kInt, 2, [&](Assembler& code) {
    const auto done = code.new_label();
    code.emit(JumpLessImm, {{r(0)}, {1}, {done}});
    code.emit(AddI32Imm, {{r(1)}, {r(0)}, {word(-1)}});
    call_offset = code.offset();
    code.emit(Call, {{self}, {r(1)}, {r(1)}});
    code.emit(AddI32, {{r(0)}, {r(0)}, {r(1)}});
    code.bind(done);
    code.emit(Return, {{r(0)}});
  });
  const uint32_t source = program.string("sum.relay");
  function.locations = {{0, source, 2, 3}, {call_offset, source, 4, 10}};
}

void define_add_twice(TestProgram& program) {
  program.define("add_twice", {kNamedVector, kNamedVector}, kNamedVector, 5, [&](Assembler& code) {
    code.emit(AxisLength, {{r(2)}, {r(0)}, {0}});
    code.emit(SizeMultiply, {{r(3)}, {r(2)}, {imm(4)}});
    code.emit(Arena, {{1}});
    code.emit(ArenaExtend, {{r(3)}, {r(3)}});
    code.emit(CallKernel, {{kAddKernel}, {r(0), r(1), arena_at(3)}, {r(2)}});
    code.emit(Allocate, {{r(4)}, {word(DType::Float32)}, {r(2)}});
    code.emit(CallKernel, {{kAddKernel}, {arena_at(3), r(1), r(4)}, {r(2)}});
    code.emit(Drop, {{r(0), r(1)}});
    code.emit(Return, {{moved(4)}});
  });
}

NDArray int32(int32_t value) { return NDArray::copy_of(DType::Int32, {}, &value); }
NDArray floats(const std::vector<float>& values) { return floats({std::ssize(values)}, values); }

NDArray floats(std::initializer_list<int64_t> shape, const std::vector<float>& values) {
  return NDArray::copy_of(DType::Float32, std::span(shape.begin(), shape.size()), values.data());
}

int32_t as_int32(const ObjectRef& value) {
  const NDArray tensor(value);
  EXPECT_EQ(format_tensor_type(tensor.dtype(), tensor.shape()), "int32");
  return *tensor.data_as<int32_t>();
}

std::vector<float> as_floats(const ObjectRef& value) {
  const NDArray tensor(value);
  return {tensor.data_as<float>(), tensor.data_as<float>() + tensor.size()};
}

ObjectRef call(VirtualMachine& vm, std::string_view function, const std::vector<ObjectRef>& arguments) {
  return vm.call(function, arguments);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace relay::testing
