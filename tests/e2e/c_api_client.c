/* Run by test_c_api.py, which compiles program.rvm and writes pipeline.json. */
#include <math.h>
#include <relay_vm.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#define EXPECT(condition)                                                     \
  do {                                                                        \
    if (!(condition)) {                                                       \
      printf("line %d: %s (%s)\n", __LINE__, #condition, relay_last_error()); \
      exit(1);                                                                \
    }                                                                         \
  } while (0)
#define OK(call) EXPECT((call) == RELAY_OK)
#define FAILS(call, text) EXPECT((call) == RELAY_ERROR && strstr(relay_last_error(), text))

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
  static char bytes[1 << 20];
  FILE* file = fopen("program.rvm", "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  FAILS(relay_executable_load("absent.rvm", &executable), "absent.rvm");
  EXPECT(relay_executable_load_memory(bytes, size / 2, &executable) == RELAY_ERROR && !executable);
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
  doubled->deleter(doubled);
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
    EXPECT(number_in(relay_value_field(value, 0)) == 1000 + i);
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
  builds_and_reads_adts();
  calls_closures_and_passes_references();
  keeps_state_apart_from_the_hosts_buffers();
  draws_a_sequence_from_a_mapped_file();
  survives_failures();
  runs_a_pipeline();
  puts("done");
}
