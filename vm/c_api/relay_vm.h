/* The C interface of Relay VM.
 *
 * A function that can fail returns a RelayStatus, sets its `out` parameters only on success, and leaves a
 * message for relay_last_error(). The caller owns what comes back through an `out` parameter, and frees it
 * with the matching function, which accepts NULL. Pointers that are returned directly are borrowed. Arguments
 * are never consumed, except by the relay_tensor_from_dlpack functions.
 *
 * Executables and values may be shared between threads. A VM is used by one thread at a time. */
#ifndef RELAY_VM_H
#define RELAY_VM_H

#include <stddef.h>
#include <stdint.h>

/* Your own DLPack header, of any version from 0.6, comes before the one that is installed with this. */
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include "relay_vm/dlpack/dlpack.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RELAY_API __attribute__((visibility("default")))

/* DLPack's type code for bool, which its headers before 0.8 lack. A bool has 8 bits, and is 0 or 1. */
#define RELAY_DL_BOOL 6

/* DLPack's versioned tensor, which its headers before 1.0 lack. */
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY (UINT64_C(1) << 0)
#define DLPACK_FLAG_BITMASK_IS_COPIED (UINT64_C(1) << 1)

typedef struct {
  uint32_t major;
  uint32_t minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

typedef enum RelayStatus {
  RELAY_OK = 0,
  RELAY_ERROR = 1,          /* A bad file, argument or run. */
  RELAY_CANCELLED = 2,      /* The run was cancelled or passed its timeout. */
  RELAY_INTERNAL_ERROR = 3, /* A fault in this library. */
  RELAY_NO_OUTPUT = 4       /* A pipeline has no result to give. */
} RelayStatus;

/* Such as "0.1.0". */
RELAY_API const char* relay_version(void);

/* The message of this thread's last failure, valid until its next. */
RELAY_API const char* relay_last_error(void);

/* ---- Signatures. The library makes these structs, and later versions may add members at their ends. ---- */

typedef enum RelayKind {
  RELAY_KIND_TENSOR = 0,
  RELAY_KIND_TUPLE = 1,
  RELAY_KIND_ADT = 2,
  RELAY_KIND_FUNCTION = 3,
  RELAY_KIND_REFERENCE = 4
} RelayKind;

typedef struct RelayType RelayType;

typedef struct RelayConstructor {
  const char* name;
  uint32_t tag;
  size_t num_fields;
  const RelayType* const* fields;
} RelayConstructor;

struct RelayType {
  RelayKind kind;
  const char* text; /* As Relay writes it, such as "Tensor[(n, 4), float32]". */

  /* Of a tensor. An open dimension is -1; its name, or NULL, is in `dimension_names`. An output
   * whose rank depends on the run has its highest rank here, and a `text` such as "Tensor[?, float32]". */
  DLDataType dtype;
  size_t rank;
  const int64_t* shape;
  const char* const* dimension_names;

  /* A tuple's fields, an ADT's type arguments, a function's parameters and then its result, or a reference's
   * content. */
  size_t num_parts;
  const RelayType* const* parts;

  /* Of an ADT. */
  size_t num_constructors;
  const RelayConstructor* const* constructors;
};

/* An input or an output. */
typedef struct RelayPort {
  const char* name;
  const RelayType* type;
} RelayPort;

typedef struct RelaySignature {
  const char* name;
  size_t num_inputs;
  const RelayPort* const* inputs;
  const RelayType* result;
  /* The fields of the result if it is a tuple of outputs, or else the result itself. */
  size_t num_outputs;
  const RelayPort* const* outputs;
} RelaySignature;

/* ---- Executables ---- */

typedef struct RelayExecutable RelayExecutable;

/* Reads a .rvm file and checks every byte. It holds native code: load only what you trust. */
RELAY_API RelayStatus relay_executable_load(const char* path, RelayExecutable** out);

/* Maps a .rvm file instead, so that processes share its weights. They are not checked, and nothing may write
 * into the file while it is in use. */
RELAY_API RelayStatus relay_executable_load_mmap(const char* path, RelayExecutable** out);

/* Checks and copies the bytes of a .rvm file. */
RELAY_API RelayStatus relay_executable_load_memory(const void* bytes, size_t size, RelayExecutable** out);

/* Uses the bytes of a .rvm file where they are, as for a model that is embedded in the program. The weights
 * are not checked. The bytes must be aligned to 64, and stay as they are until the executable and every VM
 * and value from it are freed. */
RELAY_API RelayStatus relay_executable_load_in_place(const void* bytes, size_t size, RelayExecutable** out);

/* Frees its signatures too. VMs and values made from it stay valid. */
RELAY_API void relay_executable_free(RelayExecutable* executable);

RELAY_API size_t relay_executable_num_functions(const RelayExecutable* executable);

/* NULL if there is no such function. */
RELAY_API const RelaySignature* relay_executable_function(const RelayExecutable* executable, size_t index);
RELAY_API const RelaySignature* relay_executable_find_function(const RelayExecutable* executable,
                                                               const char* name);

/* ---- Values: tensors, tuples, ADTs, closures and references. They are counted and outlive their VM. ---- */

typedef struct RelayValue RelayValue;

/* Adds a count, which makes a borrowed value the caller's. Returns `value`. */
RELAY_API RelayValue* relay_value_retain(RelayValue* value);
RELAY_API void relay_value_release(RelayValue* value);

/* `value` must not be NULL. */
RELAY_API RelayKind relay_value_kind(const RelayValue* value);

/* A tensor of zeros, to be filled in through relay_tensor_get(). */
RELAY_API RelayStatus relay_tensor_new(DLDataType dtype, size_t rank, const int64_t* shape, RelayValue** out);

/* A tensor over the caller's CPU memory, which is never written to. Only a strided or misaligned tensor is
 * copied. The memory may be reused or freed between calls: results, closures and references never share it.
 */
RELAY_API RelayStatus relay_tensor_wrap(const DLTensor* tensor, RelayValue** out);

/* The same, but takes the tensor over, even on failure. Its deleter runs on whichever thread last uses it. */
RELAY_API RelayStatus relay_tensor_from_dlpack(DLManagedTensor* tensor, RelayValue** out);

/* Shares a tensor's memory until the result's deleter is called. */
RELAY_API RelayStatus relay_tensor_to_dlpack(RelayValue* value, DLManagedTensor** out);

/* The same two for DLPack 1.x. Another major version is refused. A tensor over memory that is not this
 * library's is given out with DLPACK_FLAG_BITMASK_READ_ONLY. */
RELAY_API RelayStatus relay_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned* tensor,
                                                         RelayValue** out);
RELAY_API RelayStatus relay_tensor_to_dlpack_versioned(RelayValue* value,
                                                       struct DLManagedTensorVersioned** out);

/* The tensor, or NULL if the value is not one. Like every tensor that this library gives out, it is dense and
 * row-major, with strides and no byte offset. */
RELAY_API const DLTensor* relay_tensor_get(const RelayValue* value);

RELAY_API RelayStatus relay_tuple_new(RelayValue* const* fields, size_t num_fields, RelayValue** out);

/* A value of an ADT `type` from a signature, by its constructor's name. */
RELAY_API RelayStatus relay_adt_new(const RelayType* type, const char* constructor, RelayValue* const* fields,
                                    size_t num_fields, RelayValue** out);

/* The constructor of `type` that made the value, or NULL if none did. */
RELAY_API const RelayConstructor* relay_adt_constructor(const RelayType* type, const RelayValue* value);

/* The fields of a tuple or an ADT. Other values have none, and a field that is not there is NULL. */
RELAY_API size_t relay_value_num_fields(const RelayValue* value);
RELAY_API RelayValue* relay_value_field(const RelayValue* value, size_t index);

/* A reference, and a closure that holds one, is used by one thread at a time. A new one takes a copy of the
 * tensors in `content`. What is read from one is shared with the program. */
RELAY_API RelayStatus relay_reference_new(RelayValue* content, RelayValue** out);
RELAY_API RelayStatus relay_reference_read(RelayValue* reference, RelayValue** out);

/* A function of yours, which a program calls as it does a closure, on the thread that called the program. The
 * arguments are borrowed. It gives its result away through `out`, which it may leave alone if that is (). Any
 * other status than RELAY_OK ends the run, with the message of a failure since the call began. It cannot use
 * the VM that is calling it. */
typedef RelayStatus (*RelayHostFunction)(void* context, RelayValue* const* arguments, size_t num_arguments,
                                         RelayValue** out);
/* A value of a function `type` from a signature. `free_context`, unless it is NULL, runs once on whichever
 * thread last uses the value, or at once if this fails. */
RELAY_API RelayStatus relay_function_new(const RelayType* type, RelayHostFunction function, void* context,
                                         void (*free_context)(void*), RelayValue** out);
/* For a host function: sets this thread's message, and returns RELAY_ERROR. */
RELAY_API RelayStatus relay_fail(const char* message);

/* ---- Virtual machines ---- */

typedef struct RelayVM RelayVM;

/* `threads` counts the caller; 0 means one for each CPU available. */
RELAY_API RelayStatus relay_vm_new(const RelayExecutable* executable, int threads, RelayVM** out);
RELAY_API void relay_vm_free(RelayVM* vm);

/* These apply to each later run. A timeout or a memory limit of 0 means none. */
RELAY_API RelayStatus relay_vm_set_timeout(RelayVM* vm, double seconds);
RELAY_API RelayStatus relay_vm_set_max_memory(RelayVM* vm, size_t bytes);
RELAY_API RelayStatus relay_vm_set_max_depth(RelayVM* vm, int64_t calls);

/* Starts the sequence of random numbers, which goes on from run to run. A new VM has the seed 0. */
RELAY_API RelayStatus relay_vm_set_seed(RelayVM* vm, uint64_t seed);

/* Checks the arguments against the function's signature, and calls it. A failure leaves the VM usable. */
RELAY_API RelayStatus relay_vm_call(RelayVM* vm, const char* function, RelayValue* const* arguments,
                                    size_t num_arguments, RelayValue** out);

/* Calls a closure that a run of the same executable returned. */
RELAY_API RelayStatus relay_vm_call_closure(RelayVM* vm, RelayValue* closure, RelayValue* const* arguments,
                                            size_t num_arguments, RelayValue** out);

/* Ends the run in progress, if any, with RELAY_CANCELLED. Safe in any thread and in a signal handler. */
RELAY_API void relay_vm_cancel(RelayVM* vm);

/* ---- Pipelines. A library built with RELAY_BUILD_PIPELINE=OFF lacks these. One thread at a time sets inputs
 * and parameters and runs; any thread may take outputs or stop the pipeline meanwhile. A child of fork() may
 * only free one. ---- */

typedef struct RelayPipeline RelayPipeline;

/* Reads and checks a JSON configuration, ours or TVM's, and starts the pipeline's threads. */
RELAY_API RelayStatus relay_pipeline_load(const char* path, RelayPipeline** out);

/* Cancels the items that are unfinished. */
RELAY_API void relay_pipeline_free(RelayPipeline* pipeline);

RELAY_API size_t relay_pipeline_num_inputs(const RelayPipeline* pipeline);
RELAY_API size_t relay_pipeline_num_outputs(const RelayPipeline* pipeline);

/* NULL if there is no such port. */
RELAY_API const RelayPort* relay_pipeline_input_port(const RelayPipeline* pipeline, size_t index);
RELAY_API const RelayPort* relay_pipeline_output_port(const RelayPipeline* pipeline, size_t index);

/* Sets an input for the items from now on. It is copied, so its memory may be reused at once. */
RELAY_API RelayStatus relay_pipeline_set_input(RelayPipeline* pipeline, const char* name, RelayValue* value);
RELAY_API RelayStatus relay_pipeline_get_input(const RelayPipeline* pipeline, const char* name,
                                               RelayValue** out);

/* Gives copies of named tensors, or those of a .params, .npz or .safetensors file, to a parameter group. */
RELAY_API RelayStatus relay_pipeline_set_params(RelayPipeline* pipeline, const char* group,
                                                const char* const* names, RelayValue* const* tensors,
                                                size_t count);
RELAY_API RelayStatus relay_pipeline_load_params(RelayPipeline* pipeline, const char* group,
                                                 const char* path);

/* Submits the current inputs as one item. Waits while a queue is full. */
RELAY_API RelayStatus relay_pipeline_run(RelayPipeline* pipeline);

/* Waits for the oldest item not yet collected, and gives a tuple of its outputs, or its failure. Returns
 * RELAY_NO_OUTPUT at once if there is no such item. */
RELAY_API RelayStatus relay_pipeline_get_output(RelayPipeline* pipeline, RelayValue** out);

/* Returns RELAY_OK once a result is ready. Returns RELAY_NO_OUTPUT after `seconds`, which may be 0 or
 * INFINITY, or when the pipeline is stopped and every result has been collected. */
RELAY_API RelayStatus relay_pipeline_wait(RelayPipeline* pipeline, double seconds);

/* Refuses new items, lets the submitted ones finish for up to `drain_seconds`, which may be 0 or INFINITY,
 * and cancels the rest. Each still has a result to collect. */
RELAY_API RelayStatus relay_pipeline_stop(RelayPipeline* pipeline, double drain_seconds);

#ifdef __cplusplus
}
#endif

#endif
