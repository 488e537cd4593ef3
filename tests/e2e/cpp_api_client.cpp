// Run by test_c_api.py, which compiles program.rvm.
#include <relay_vm_cxx.h>

#include "c_api_expect.h"

namespace {

using relay_vm::Executable;
using relay_vm::Shape;
using relay_vm::Value;
using relay_vm::VM;
using Values = std::vector<Value>;

template <typename Action>
bool throws(std::string_view text, Action action, RelayStatus status = RELAY_ERROR) {
  try {
    action();
  } catch (const relay_vm::Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return error.status() == status;
    puts(error.what());
  }
  return false;
}
#define THROWS(text, ...) EXPECT(throws(text, [&] { __VA_ARGS__; }))

Value integer(int32_t number) { return Value::scalar(number); }

void takes_arguments_and_gives_outputs_by_name(VM& vm) {
  const float numbers[] = {1, 2, 3, 4};
  const Value x = Value::wrap(numbers, {2, 2});
  EXPECT(x.data<float>() == numbers);
  const relay_vm::Outputs outputs = vm.call("main", {{"x", x}});
  EXPECT(outputs.size() == 2 && outputs.value().kind() == RELAY_KIND_TUPLE);
  EXPECT(outputs["output_1"].to_vector<float>() == std::vector<float>{2, 4, 6, 8});
  EXPECT(outputs[0].shape() == Shape{2, 2});

  THROWS("no output 'sum'; it has output_0, output_1", outputs["sum"]);
  THROWS("no output 2", outputs[2]);
  THROWS("no input 'z'; it has x, y", vm.call("add", {{"x", integer(1)}, {"z", integer(1)}}));
  THROWS("'y' of @add is missing", vm.call("add", {{"x", integer(1)}}));
  THROWS("'x' of @add is given twice", vm.call("add", {{"x", integer(1)}, {"x", integer(1)}}));
  THROWS("no function 'sub'; it has @", vm.call("sub"));
  THROWS("float32", vm.call("main", {{"x", integer(1)}}));
}

void checks_what_is_asked_of_a_value() {
  const Value flags = Value::tensor<bool>({true, false, true}, {3});
  EXPECT(flags.to_vector<bool>() == std::vector<bool>{true, false, true});
  EXPECT(Value::from_dlpack(flags.to_dlpack()).data<bool>() == flags.data<bool>());
  THROWS("holds bool, not uint8", flags.data<uint8_t>());
  THROWS("3 elements, not one", flags.item<bool>());
  THROWS("no field 0", flags.field(0));
  THROWS("not a tensor", Value::tuple({flags}).shape());
  THROWS("empty", Value().size());
  THROWS("no field 0", Value().field(0));
  THROWS("4 elements, but 1 were given", Value::tensor<float>({1}, {2, 2}));
  THROWS("negative", Value::zeros<float>({-1}));
  THROWS("absent.rvm", Executable::load("absent.rvm"));
}

void passes_structured_values(VM& vm) {
  const RelayType* stack = vm.executable().signature("total").inputs[0]->type;
  const Value seven = Value::adt(stack, "Push", {integer(7), Value::adt(stack, "Empty", {})});
  EXPECT(vm.call("push_total", {{"s", seven}})[0].field(1).field(0).item<int32_t>() == 7);
  EXPECT(vm.call("divide", {{"pair", Value::tuple({integer(6), integer(3)})}})[0].item<int32_t>() == 2);
  const Value add_ten = vm.call("adder", {{"k", integer(10)}}).value();
  EXPECT(vm.call_closure(add_ten, {integer(5)}).item<int32_t>() == 15);
}

template <typename Step>
int32_t fold(VM& vm, Step step, const char* function = "fold") {
  const Value result =
      vm.call(function, {{"total", integer(100)}, {"n", integer(4)}, {"step", std::move(step)}})[0];
  return result.item<int32_t>();
}

Value add(const Values& numbers) { return integer(numbers[0].item<int32_t>() + numbers[1].item<int32_t>()); }

void calls_lambdas(VM& vm) {
  EXPECT(fold(vm, add) == 110 && fold(vm, add, "in_tail_position") == 104);
  EXPECT(fold(vm, [calls = std::make_unique<int32_t>()](const Values&) { return integer(++*calls); }) == 4);

  Values told;  // Arguments may be kept.
  vm.call("count_down", {{"n", integer(3)}, {"tell", [&](const Values& n) { told.push_back(n[0]); }}});
  EXPECT(told.size() == 3 && told[0].item<int32_t>() == 3 && told[2].item<int32_t>() == 1);
}

void survives_lambdas_that_fail(VM& vm) {
  THROWS("float32", fold(vm, [](const Values&) { return Value::scalar(1.5F); }));
  THROWS("int32", fold(vm, [](const Values&) {}));
  THROWS("no more rows", fold(vm, [](const Values&) -> Value { throw std::out_of_range("no more rows"); }));
  THROWS("not a std::exception", fold(vm, [](const Values&) -> Value { throw 1; }));
  THROWS("function's type", vm.call("adder", {{"k", add}}));
  const auto stop = [](const Values&) -> Value { throw relay_vm::Error("enough", RELAY_CANCELLED); };
  EXPECT(throws("enough", [&] { fold(vm, stop); }, RELAY_CANCELLED));
  EXPECT(fold(vm, add) == 110);
}

void keeps_a_lambda_as_long_as_the_program_does(VM& vm) {
  const auto capture = std::make_shared<int>();
  Value holder = vm.call("hold", {{"step", [capture](const Values& numbers) { return add(numbers); }}})[0];
  EXPECT(vm.call_closure(holder, {integer(21)}).item<int32_t>() == 42 && capture.use_count() == 2);
  holder = Value();
  EXPECT(capture.use_count() == 1);
}

void outputs_outlive_their_vm() {
  const auto outputs =
      VM(Executable::load_mmap("program.rvm")).call("add", {{"y", integer(1)}, {"x", integer(2)}});
  EXPECT(outputs["output_0"].item<int32_t>() == 3);
}

}  // namespace

int main() {
  VM vm(Executable::load("program.rvm"), 2);
  takes_arguments_and_gives_outputs_by_name(vm);
  checks_what_is_asked_of_a_value();
  passes_structured_values(vm);
  calls_lambdas(vm);
  survives_lambdas_that_fail(vm);
  keeps_a_lambda_as_long_as_the_program_does(vm);
  outputs_outlive_their_vm();
  vm.set_timeout(0.01);
  EXPECT(throws("time", [&] { vm.call("spin", {{"n", integer(0)}}); }, RELAY_CANCELLED));
  puts("done");
}
