/* Run by test_c_api.py, which compiles program.rvm and writes pipeline.json and weights.npz. */
#include <math.h>
#include <relay_vm.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#include "c_api_expect.h"

static RelayExecutable* executable;
static RelayVM* vm;

static RelayValue* integer(int32_t number) {
  RelayValue* value;
  OK(relay_tensor_new((DLDataType){kDLInt, 32, 1}, 0, NULL, &value));
  *(int32_t*)relay_tensor_get(value)->data = number;
  return value;
}

static int32_t number_in(const RelayValue* value) { return *(const int32_t*)relay_tensor_get(value)->data; }

static RelayValue* call(const char* function, RelayValue* argument) {
  RelayValue* result;
  OK(relay_vm_call(vm, function, &argument, 1, &result));
  return result;
}

static void loads_from_memory(void) {
  static _Alignas(64) char bytes[1 << 20];
  FILE* file = fopen("program.rvm", "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  FAILS(relay_executable_load("absent.rvm", &executable), "absent.rvm");
  EXPECT(relay_executable_load_memory(bytes, size / 2, &executable) == RELAY_ERROR && !executable);
  FAILS(relay_executable_load_in_place(bytes + 1, size, &executable), "aligned to 64");
  FAILS(relay_executable_load_in_place(bytes, size / 2, &executable), "truncated");
  OK(relay_executable_load_memory(bytes, size, &executable));
  memset(bytes, 0, size);
  OK(relay_vm_new(executable, 2, &vm));
}

static void describes_signatures(void) {
  const RelaySignature* entry = relay_executable_find_function(executable, "main");
  EXPECT(entry->num_inputs == 1 && entry->num_outputs == 2 && entry->result->kind == RELAY_KIND_TUPLE);
  const RelayType* x = entry->inputs[0]->type;
  EXPECT(x->dtype.code == kDLFloat && x->rank == 2 && x->shape[0] == -1 && x->shape[1] == 2);
  EXPECT(!strcmp(x->dimension_names[0], "n") && !x->dimension_names[1]);
  EXPECT(!strcmp(x->text, "Tensor[(n, 2), float32]") && !strcmp(entry->outputs[1]->name, "output_1"));
  EXPECT(!relay_executable_find_function(executable, "absent"));
  EXPECT(!relay_executable_function(executable, relay_executable_num_functions(executable)));
}

static void count_deletion(DLManagedTensor* tensor) { ++*(int*)tensor->manager_ctx; }

static void shares_tensors(void) {
  float numbers[] = {1, 2, 3, 4};
  int64_t shape[] = {2, 2};
  int deletions = 0;
  DLManagedTensor given = {
      {numbers, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0}, &deletions, count_deletion};
  RelayValue* input;
  OK(relay_tensor_from_dlpack(&given, &input));
  EXPECT(relay_tensor_get(input)->data == numbers);
  RelayValue* pair = call("main", input);
  relay_value_release(input);
  EXPECT(relay_value_num_fields(pair) == 2 && !relay_value_field(pair, 2) && !relay_tensor_get(pair));
  EXPECT(relay_tensor_get(relay_value_field(pair, 0))->data != numbers && deletions == 1);
  DLManagedTensor* doubled;
  OK(relay_tensor_to_dlpack(relay_value_field(pair, 1), &doubled));
  relay_value_release(pair);
  EXPECT(deletions == 1 && numbers[3] == 4 && ((float*)doubled->dl_tensor.data)[3] == 8);
  EXPECT(doubled->dl_tensor.strides[0] == 2 && doubled->dl_tensor.strides[1] == 1);
  doubled->deleter(doubled);
}

static void count_versioned_deletion(struct DLManagedTensorVersioned* tensor) {
  ++*(int*)tensor->manager_ctx;
}

static void shares_versioned_tensors(void) {
  float numbers[] = {1, 2, 3, 4, 5, 6};
  int64_t shape[] = {3, 2};
  int64_t strides[] = {2, 1};
  int deletions = 0;
  struct DLManagedTensorVersioned given = {{1, 99},
                                           &deletions,
                                           count_versioned_deletion,
                                           DLPACK_FLAG_BITMASK_READ_ONLY,
                                           {numbers, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 0}};
  struct DLManagedTensorVersioned* taken;
  RelayValue* input;
  OK(relay_tensor_from_dlpack_versioned(&given, &input));
  OK(relay_tensor_to_dlpack_versioned(input, &taken));
  RelayValue* pair = call("main", input);
  relay_value_release(input);
  EXPECT(taken->dl_tensor.data == numbers && taken->flags == DLPACK_FLAG_BITMASK_READ_ONLY && deletions == 0);
  taken->deleter(taken);
  EXPECT(deletions == 1);

  EXPECT(relay_tensor_get(relay_value_field(pair, 1))->strides[0] == 2);
  OK(relay_tensor_to_dlpack_versioned(relay_value_field(pair, 1), &taken));
  FAILS(relay_tensor_to_dlpack_versioned(pair, &taken), "not a tensor");
  relay_value_release(pair);
  EXPECT(taken->version.major == 1 && taken->flags == 0 && ((float*)taken->dl_tensor.data)[5] == 12);
  taken->deleter(taken);

  given.version.major = 2;
  FAILS(relay_tensor_from_dlpack_versioned(&given, &input), "version 2.99");
  EXPECT(deletions == 2);
}

/* The context of the host function add_step(). */
typedef struct {
  int calls;
  int frees;
  int failing_step;
} Steps;

static RelayStatus add_step(void* context, RelayValue* const* arguments, size_t count, RelayValue** out) {
  Steps* steps = context;
  EXPECT(count == 2);
  ++steps->calls;
  if (number_in(arguments[0]) == steps->failing_step) return relay_fail("the disk is full");
  *out = integer(number_in(arguments[0]) + number_in(arguments[1]));
  return RELAY_OK;
}

static void count_free(void* context) { ++((Steps*)context)->frees; }

static const RelayType* type_of_step(void) {
  return relay_executable_find_function(executable, "fold")->inputs[0]->type;
}

/* Calls `function` with the host function and the numbers 4 and 100. */
static RelayStatus call_with(const char* function, RelayValue* step, RelayValue** out) {
  return relay_vm_call(vm, function, (RelayValue*[]){step, integer(4), integer(100)}, 3, out);
}

static void calls_host_functions(void) {
  Steps steps = {0, 0, 0};
  RelayValue* step;
  RelayValue* result;
  OK(relay_function_new(type_of_step(), add_step, &steps, count_free, &step));
  OK(call_with("fold", step, &result));
  EXPECT(number_in(result) == 110 && steps.calls == 4);
  OK(call_with("in_tail_position", step, &result));
  EXPECT(number_in(result) == 104 && steps.calls == 5);

  steps.failing_step = 3;
  FAILS(call_with("fold", step, &result), "the disk is full");
  EXPECT(steps.calls == 7);
  steps.failing_step = 4;
  FAILS(call_with("in_tail_position", step, &result), "the disk is full");
  steps.failing_step = 0;
  OK(call_with("fold", step, &result));
  EXPECT(number_in(result) == 110);

  RelayValue* holder = call("hold", step);
  relay_value_release(step);
  OK(relay_vm_call_closure(vm, holder, (RelayValue*[]){integer(21)}, 1, &result));
  EXPECT(number_in(result) == 42 && steps.frees == 0);
  relay_value_release(holder);
  EXPECT(steps.frees == 1);

  FAILS(relay_function_new(type_of_step()->parts[0], add_step, &steps, count_free, &step), "not int32");
  FAILS(relay_function_new(type_of_step(), NULL, &steps, count_free, &step), "NULL");
  EXPECT(steps.frees == 3);
}

typedef enum { GIVES_A_FLOAT, GIVES_NOTHING, FAILS_SILENTLY, CANCELS, USES_ITS_VM } Mistake;

static RelayStatus misbehave(void* context, RelayValue* const* arguments, size_t count, RelayValue** out) {
  switch (*(Mistake*)context) {
    case GIVES_A_FLOAT: return relay_tensor_new((DLDataType){kDLFloat, 32, 1}, 0, NULL, out);
    case GIVES_NOTHING: return RELAY_OK;
    case FAILS_SILENTLY: return RELAY_ERROR;
    case CANCELS: return RELAY_CANCELLED;
    default: return relay_vm_call(vm, "add", arguments, count, out);
  }
}

static void survives_host_functions_that_misbehave(void) {
  Mistake mistake = GIVES_A_FLOAT;
  RelayValue* step;
  RelayValue* result;
  OK(relay_function_new(type_of_step(), misbehave, &mistake, NULL, &step));
  FAILS(call_with("fold", step, &result), "float32");
  FAILS(call_with("in_tail_position", step, &result), "float32");
  mistake = GIVES_NOTHING;
  FAILS(call_with("fold", step, &result), "int32");
  mistake = FAILS_SILENTLY;
  FAILS(call_with("fold", step, &result), "a host function failed");
  mistake = CANCELS;
  EXPECT(call_with("fold", step, &result) == RELAY_CANCELLED);
  mistake = USES_ITS_VM;
  FAILS(call_with("fold", step, &result), "running");
  relay_value_release(step);
  OK(relay_vm_call(vm, "add", (RelayValue*[]){integer(1), integer(2)}, 2, &result));
  EXPECT(number_in(result) == 3);
}

static void builds_and_reads_adts(void) {
  const RelayType* stack = relay_executable_find_function(executable, "push_total")->inputs[0]->type;
  RelayValue* value;
  OK(relay_adt_new(stack, "Empty", NULL, 0, &value));
  for (int i = 1; i <= 4; ++i)
    OK(relay_adt_new(stack, "Push", (RelayValue*[]){integer(i), value}, 2, &value));
  const RelayValue* result = call("push_total", value);
  EXPECT(relay_value_kind(result) == RELAY_KIND_ADT &&
         !strcmp(relay_adt_constructor(stack, result)->name, "Push"));
  EXPECT(number_in(relay_value_field(result, 0)) == 10);
  FAILS(relay_adt_new(stack, "Pop", NULL, 0, &value), "Pop");
  FAILS(relay_adt_new(stack, "Push", NULL, 0, &value), "2, not 0");
}

static void calls_closures_and_passes_references(void) {
  RelayValue* add_ten = call("adder", integer(10));
  RelayValue* five = integer(5);
  RelayValue* result;
  EXPECT(relay_value_kind(add_ten) == RELAY_KIND_FUNCTION);
  OK(relay_vm_call_closure(vm, add_ten, &five, 1, &result));
  EXPECT(number_in(result) == 15);
  EXPECT(relay_vm_call_closure(vm, five, &five, 1, &result) == RELAY_ERROR);

  RelayValue* cell;
  OK(relay_reference_new(five, &cell));
  call("bump", cell);
  OK(relay_reference_read(cell, &result));
  EXPECT(number_in(result) == 6 && number_in(five) == 5);
}

static float first_in(const RelayValue* value) { return *(const float*)relay_tensor_get(value)->data; }

/* The difference between each input and the one before it. The state must not be the host's memory. */
static void keeps_state_apart_from_the_hosts_buffers(void) {
  enum { COUNT = 1 << 20 }; /* So large that free() unmaps it. */
  int64_t shape[] = {COUNT};
  RelayValue* own;
  RelayValue* result;
  OK(relay_tensor_new((DLDataType){kDLFloat, 32, 1}, 1, shape, &own));
  RelayValue* step = call("differences", own);
  for (int i = 1; i <= 6; ++i) {
    float* numbers = calloc(COUNT, sizeof(float));
    DLTensor tensor = {numbers, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    RelayValue* wrapped;
    OK(relay_tensor_wrap(&tensor, &wrapped));
    RelayValue* input = i <= 3 ? own : wrapped;
    *(float*)relay_tensor_get(input)->data = (float)i;
    OK(relay_vm_call_closure(vm, step, &input, 1, &result));
    relay_value_release(wrapped);
    free(numbers);
    EXPECT(first_in(result) == 1);
  }
}

static uint64_t draw(RelayVM* machine) {
  RelayValue* key;
  OK(relay_vm_call(machine, "draw", NULL, 0, &key));
  return *(const uint64_t*)relay_tensor_get(key)->data;
}

/* The keys are the published outputs of SplitMix64 for this seed. */
static void draws_a_sequence_from_a_mapped_file(void) {
  RelayExecutable* mapped;
  RelayVM* machine;
  OK(relay_executable_load_mmap("program.rvm", &mapped));
  OK(relay_vm_new(mapped, 1, &machine));
  for (int round = 0; round < 2; ++round) {
    OK(relay_vm_set_seed(machine, 1234567));
    EXPECT(draw(machine) == 6457827717110365317U);
    OK(relay_vm_set_timeout(machine, 60));
    EXPECT(draw(machine) == 3203168211198807973U);
  }
}

static atomic_bool run_ended;

static int cancel_until_the_run_ends(void* unused) {
  (void)unused;
  for (; !run_ended; thrd_yield()) relay_vm_cancel(vm);
  return 0;
}

static void survives_failures(void) {
  RelayValue* zero = integer(0);
  RelayValue* pair;
  RelayValue* result;
  OK(relay_tuple_new((RelayValue*[]){integer(6), zero}, 2, &pair));
  FAILS(relay_vm_call(vm, "divide", &pair, 1, &result), "zero");
  FAILS(relay_vm_call(vm, "main", &zero, 1, &result), "float32");
  FAILS(relay_vm_call(vm, "main", NULL, 1, &result), "NULL");
  FAILS(relay_vm_set_timeout(vm, NAN), "timeout");

  thrd_t canceller;
  thrd_create(&canceller, cancel_until_the_run_ends, NULL);
  EXPECT(relay_vm_call(vm, "spin", &zero, 1, &result) == RELAY_CANCELLED);
  run_ended = 1;
  thrd_join(canceller, NULL);
  OK(relay_vm_set_timeout(vm, 0.01));
  EXPECT(relay_vm_call(vm, "spin", &zero, 1, &result) == RELAY_CANCELLED);
  OK(relay_vm_set_timeout(vm, 0));

  OK(relay_tuple_new((RelayValue*[]){integer(6), integer(3)}, 2, &pair));
  relay_executable_free(executable);
  result = call("divide", pair);
  relay_vm_free(vm);
  EXPECT(number_in(result) == 2);
}

static void runs_a_pipeline(void) {
  RelayPipeline* pipeline;
  OK(relay_pipeline_load("pipeline.json", &pipeline));
  EXPECT(relay_pipeline_num_inputs(pipeline) == 1 &&
         !strcmp(relay_pipeline_output_port(pipeline, 0)->name, "sum"));
  OK(relay_pipeline_set_params(pipeline, "weights", (const char*[]){"y"}, (RelayValue*[]){integer(1000)}, 1));
  RelayValue* value = integer(0);
  OK(relay_pipeline_set_input(pipeline, "x", value));
  OK(relay_pipeline_run(pipeline));
  RelayValue* first;
  OK(relay_pipeline_get_output(pipeline, &first));
  EXPECT(number_in(relay_value_field(first, 0)) == 1000);
  OK(relay_pipeline_load_params(pipeline, "weights", "weights.npz"));
  for (int32_t i = 0; i < 100; ++i) {
    *(int32_t*)relay_tensor_get(value)->data = i;
    OK(relay_pipeline_set_input(pipeline, "x", value));
    OK(relay_pipeline_run(pipeline));
  }
  OK(relay_pipeline_get_input(pipeline, "x", &value));
  EXPECT(number_in(value) == 99);
  OK(relay_pipeline_stop(pipeline, INFINITY));
  for (int32_t i = 0; i < 100; ++i) {
    OK(relay_pipeline_get_output(pipeline, &value));
    EXPECT(number_in(relay_value_field(value, 0)) == 2000 + i);
  }
  EXPECT(relay_pipeline_get_output(pipeline, &value) == RELAY_NO_OUTPUT);
  EXPECT(relay_pipeline_wait(pipeline, INFINITY) == RELAY_NO_OUTPUT);
  EXPECT(relay_pipeline_run(pipeline) == RELAY_CANCELLED);
  relay_pipeline_free(pipeline);
}

/* Values whose release is not under test are left for the exit to free. */
int main(void) {
  loads_from_memory();
  describes_signatures();
  shares_tensors();
  shares_versioned_tensors();
  calls_host_functions();
  survives_host_functions_that_misbehave();
  builds_and_reads_adts();
  calls_closures_and_passes_references();
  keeps_state_apart_from_the_hosts_buffers();
  draws_a_sequence_from_a_mapped_file();
  survives_failures();
  runs_a_pipeline();
  puts("done");
}
