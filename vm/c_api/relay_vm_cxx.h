// The C++17 interface of Relay VM: a wrapper of relay_vm.h, whose rules hold here too. Objects free
// themselves, a failure throws relay_vm::Error, and get() gives the C handle for whatever is not wrapped.
#ifndef RELAY_VM_CXX_H
#define RELAY_VM_CXX_H

#include <algorithm>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "relay_vm.h"

namespace relay_vm {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, RelayStatus status = RELAY_ERROR)
      : std::runtime_error(message), status_(status) {}
  RelayStatus status() const { return status_; }

 private:
  RelayStatus status_;
};

/// Throws the failure of a C function.
inline void check(RelayStatus status) {
  if (status != RELAY_OK) throw Error(relay_last_error(), status);
}

/// The element type that T stands for. Specialise it for your own float16 or bfloat16.
template <typename T>
constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T>, "T is not an element type");
  constexpr int kInteger = std::is_signed_v<T> ? kDLInt : kDLUInt;
  constexpr int kNumber = std::is_floating_point_v<T> ? kDLFloat : kInteger;
  return {std::is_same_v<T, bool> ? RELAY_DL_BOOL : kNumber, sizeof(T) * 8, 1};
}

using Shape = std::vector<int64_t>;

namespace detail {

/// What a C function gives through its last parameter.
template <typename Handle, typename Function, typename... Arguments>
Handle* made_by(Function function, Arguments... arguments) {
  Handle* out = nullptr;
  check(function(arguments..., &out));
  return out;
}

inline std::string name_of(DLDataType type) {
  if (type.code == RELAY_DL_BOOL) return "bool";
  const std::string bits = std::to_string(type.bits);
  if (type.code == kDLInt || type.code == kDLUInt) return (type.code == kDLInt ? "int" : "uint") + bits;
  return (type.code == kDLBfloat ? "bfloat" : "float") + bits;
}

/// `role` is "input" or "output".
inline size_t find_port(const RelaySignature& function, const RelayPort* const* ports, size_t count,
                        const char* role, std::string_view name) {
  std::string known;
  for (size_t i = 0; i < count; ++i) {
    if (ports[i]->name == name) return i;
    known.append(i == 0 ? "" : ", ").append(ports[i]->name);
  }
  throw Error(std::string("@") + function.name + " has no " + role + " '" + std::string(name) + "'; it has " +
              (count == 0 ? "none" : known));
}

}  // namespace detail

/// A tensor, tuple, ADT, closure or reference, or nothing. Copies share it.
class Value {
 public:
  /// What a program can call. It returns Value() for (). What it throws ends the run.
  using Function = std::function<Value(const std::vector<Value>& arguments)>;

  Value() = default;
  Value(const Value& other) : handle_(relay_value_retain(other.handle_)) {}
  Value(Value&& other) noexcept : handle_(other.release()) {}
  Value& operator=(Value other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Value() { relay_value_release(handle_); }

  /// Takes over a handle that is the caller's.
  static Value adopt(RelayValue* handle) {
    Value value;
    value.handle_ = handle;
    return value;
  }
  /// Adds a count to a borrowed handle.
  static Value share(RelayValue* handle) { return adopt(relay_value_retain(handle)); }
  RelayValue* get() const { return handle_; }
  /// Gives the handle to the caller.
  RelayValue* release() { return std::exchange(handle_, nullptr); }

  template <typename T>
  static Value zeros(const Shape& shape) {
    return made_by(relay_tensor_new, dtype_of<T>(), shape.size(), shape.data());
  }
  /// A tensor with a copy of the elements.
  template <typename T>
  static Value tensor(const std::vector<T>& elements, const Shape& shape) {
    Value value = zeros<T>(shape);
    if (value.size() != elements.size()) {
      throw Error("the shape has " + std::to_string(value.size()) + " elements, but " +
                  std::to_string(elements.size()) + " were given");
    }
    std::copy(elements.begin(), elements.end(), value.data<T>());
    return value;
  }
  template <typename T>
  static Value scalar(T element) {
    return tensor<T>({element}, {});
  }
  /// A tensor over your row-major elements, which must last until the calls that take it have returned.
  template <typename T>
  static Value wrap(const T* elements, Shape shape) {
    const DLTensor view{const_cast<T*>(elements),
                        {kDLCPU, 0},
                        static_cast<int>(shape.size()),
                        dtype_of<T>(),
                        shape.data(),
                        nullptr,
                        0};
    return made_by(relay_tensor_wrap, &view);
  }
  /// Takes the tensor over, even on failure.
  static Value from_dlpack(DLManagedTensorVersioned* tensor) {
    return made_by(relay_tensor_from_dlpack_versioned, tensor);
  }
  static Value tuple(const std::vector<Value>& fields) {
    return made_by(relay_tuple_new, handles_of(fields).data(), fields.size());
  }
  static Value adt(const RelayType* type, const std::string& constructor, const std::vector<Value>& fields) {
    return made_by(relay_adt_new, type, constructor.c_str(), handles_of(fields).data(), fields.size());
  }
  /// A value of a function `type` from a signature. `body` is destroyed with the value's last use.
  static Value function(const RelayType* type, Function body) {
    const auto destroy = [](void* context) { delete static_cast<Function*>(context); };
    return made_by(relay_function_new, type, call_function, new Function(std::move(body)), +destroy);
  }

  RelayKind kind() const {
    if (handle_ == nullptr) throw Error("the value is empty");
    return relay_value_kind(handle_);
  }

  const DLTensor& dl_tensor() const {
    if (kind() != RELAY_KIND_TENSOR) throw Error("the value is not a tensor");
    return *relay_tensor_get(handle_);
  }
  Shape shape() const { return Shape(dl_tensor().shape, dl_tensor().shape + dl_tensor().ndim); }
  /// The number of elements.
  size_t size() const {
    const DLTensor& view = dl_tensor();
    size_t count = 1;
    for (int axis = 0; axis < view.ndim; ++axis) count *= static_cast<size_t>(view.shape[axis]);
    return count;
  }
  /// The elements, in row-major order, which must be of type T.
  template <typename T>
  T* data() const {
    const DLDataType held = dl_tensor().dtype;
    const DLDataType wanted = dtype_of<std::remove_const_t<T>>();
    if (held.code != wanted.code || held.bits != wanted.bits)
      throw Error("the tensor holds " + detail::name_of(held) + ", not " + detail::name_of(wanted));
    return static_cast<T*>(dl_tensor().data);
  }
  template <typename T>
  std::vector<T> to_vector() const {
    return std::vector<T>(data<T>(), data<T>() + size());
  }
  /// The one element.
  template <typename T>
  T item() const {
    if (size() != 1) throw Error("the tensor has " + std::to_string(size()) + " elements, not one");
    return *data<T>();
  }
  /// Shares the elements until the result's deleter is called.
  DLManagedTensorVersioned* to_dlpack() const {
    return detail::made_by<DLManagedTensorVersioned>(relay_tensor_to_dlpack_versioned, handle_);
  }

  /// Of a tuple or an ADT.
  size_t num_fields() const { return relay_value_num_fields(handle_); }
  Value field(size_t index) const {
    if (index >= num_fields()) throw Error("the value has no field " + std::to_string(index));
    return share(relay_value_field(handle_, index));
  }

 private:
  friend class VM;

  template <typename CFunction, typename... Arguments>
  static Value made_by(CFunction c_function, Arguments... arguments) {
    return adopt(detail::made_by<RelayValue>(c_function, arguments...));
  }

  static std::vector<RelayValue*> handles_of(const std::vector<Value>& values) {
    std::vector<RelayValue*> handles;
    for (const Value& value : values) handles.push_back(value.get());
    return handles;
  }

  static RelayStatus call_function(void* context, RelayValue* const* handles, size_t count,
                                   RelayValue** out) {
    try {
      std::vector<Value> arguments;
      for (size_t i = 0; i < count; ++i) arguments.push_back(share(handles[i]));
      *out = (*static_cast<Function*>(context))(arguments).release();
      return RELAY_OK;
    } catch (const Error& error) {
      relay_fail(error.what());
      return error.status() == RELAY_CANCELLED ? RELAY_CANCELLED : RELAY_ERROR;
    } catch (const std::exception& error) {
      return relay_fail(error.what());
    } catch (...) {
      return relay_fail("a host function threw something that is not a std::exception");
    }
  }

  RelayValue* handle_ = nullptr;
};

/// A compiled model. Copies share it, and so may threads.
class Executable {
 public:
  static Executable load(const std::string& path) { return made_by(relay_executable_load, path.c_str()); }
  static Executable load_mmap(const std::string& path) {
    return made_by(relay_executable_load_mmap, path.c_str());
  }
  static Executable load_memory(const void* bytes, size_t size) {
    return made_by(relay_executable_load_memory, bytes, size);
  }
  /// For a model from relay_vm_add_model(). Nothing is copied.
  static Executable load_in_place(const void* bytes, size_t size) {
    return made_by(relay_executable_load_in_place, bytes, size);
  }

  RelayExecutable* get() const { return handle_.get(); }

  const RelaySignature& signature(const std::string& function = "main") const {
    if (const RelaySignature* found = relay_executable_find_function(get(), function.c_str())) return *found;
    std::string known;
    for (size_t i = 0; i < relay_executable_num_functions(get()); ++i)
      known.append(i == 0 ? "@" : ", @").append(relay_executable_function(get(), i)->name);
    throw Error("the executable has no function '" + function + "'; it has " +
                (known.empty() ? "none" : known));
  }

 private:
  explicit Executable(RelayExecutable* handle) : handle_(handle, relay_executable_free) {}

  template <typename CFunction, typename... Arguments>
  static Executable made_by(CFunction c_function, Arguments... arguments) {
    return Executable(detail::made_by<RelayExecutable>(c_function, arguments...));
  }

  std::shared_ptr<RelayExecutable> handle_;
};

/// An input's name, with a value or with a lambda that takes `const std::vector<Value>&` and returns a Value
/// or nothing.
class Argument {
 public:
  Argument(std::string name, Value value) : name_(std::move(name)), value_(std::move(value)) {}

  template <typename Body, typename Result = std::invoke_result_t<Body&, const std::vector<Value>&>>
  Argument(std::string name, Body body) : name_(std::move(name)) {
    // Shared, since a std::function cannot hold a lambda that can only be moved.
    body_ = [shared = std::make_shared<Body>(std::move(body))](const std::vector<Value>& arguments) -> Value {
      if constexpr (std::is_void_v<Result>) {
        (*shared)(arguments);
        return Value();
      } else {
        return (*shared)(arguments);
      }
    };
  }

  const std::string& name() const { return name_; }
  Value value_for(const RelayType* type) const { return body_ ? Value::function(type, body_) : value_; }

 private:
  std::string name_;
  Value value_;
  Value::Function body_;
};

/// What a call returned.
class Outputs {
 public:
  /// The whole result: a tuple if there are several outputs.
  const Value& value() const { return value_; }
  size_t size() const { return signature_->num_outputs; }

  Value operator[](size_t index) const {
    if (index >= size()) throw Error("there is no output " + std::to_string(index));
    return signature_->outputs[index]->type == signature_->result ? value_ : value_.field(index);
  }
  Value operator[](std::string_view name) const {
    return (*this)[detail::find_port(*signature_, signature_->outputs, size(), "output", name)];
  }

 private:
  friend class VM;
  Outputs(Executable executable, const RelaySignature& signature, Value value)
      : executable_(std::move(executable)), signature_(&signature), value_(std::move(value)) {}

  Executable executable_;  // Owns the signature.
  const RelaySignature* signature_;
  Value value_;
};

/// Runs an executable, for one thread at a time.
class VM {
 public:
  /// `threads` counts the caller; 0 means one for each CPU available.
  explicit VM(Executable executable, int threads = 0)
      : executable_(std::move(executable)),
        handle_(detail::made_by<RelayVM>(relay_vm_new, executable_.get(), threads), relay_vm_free) {}

  RelayVM* get() const { return handle_.get(); }
  const Executable& executable() const { return executable_; }

  /// The arguments may come in any order.
  Outputs call(const std::string& function, const std::vector<Argument>& arguments = {}) {
    const RelaySignature& signature = executable_.signature(function);
    const auto fail_for = [&](size_t index, const char* what) {
      throw Error(std::string("the input '") + signature.inputs[index]->name + "' of @" + signature.name +
                  what);
    };
    std::vector<Value> values(signature.num_inputs);
    for (const Argument& argument : arguments) {
      const size_t index =
          detail::find_port(signature, signature.inputs, values.size(), "input", argument.name());
      if (values[index].get() != nullptr) fail_for(index, " is given twice");
      values[index] = argument.value_for(signature.inputs[index]->type);
    }
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index].get() == nullptr) fail_for(index, " is missing");
    }
    return {executable_, signature,
            Value::made_by(relay_vm_call, get(), signature.name, Value::handles_of(values).data(),
                           values.size())};
  }

  /// A closure's parameters have no names, so its arguments come in order.
  Value call_closure(const Value& closure, const std::vector<Value>& arguments = {}) {
    return Value::made_by(relay_vm_call_closure, get(), closure.get(), Value::handles_of(arguments).data(),
                          arguments.size());
  }

  void set_timeout(double seconds) { check(relay_vm_set_timeout(get(), seconds)); }
  void set_max_memory(size_t bytes) { check(relay_vm_set_max_memory(get(), bytes)); }
  void set_max_depth(int64_t calls) { check(relay_vm_set_max_depth(get(), calls)); }
  void set_seed(uint64_t seed) { check(relay_vm_set_seed(get(), seed)); }
  /// Safe in any thread and in a signal handler.
  void cancel() const noexcept { relay_vm_cancel(get()); }

 private:
  Executable executable_;
  std::unique_ptr<RelayVM, void (*)(RelayVM*)> handle_;
};

}  // namespace relay_vm

#endif
