#pragma once

// What the two extensions share.

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cycles.h"
#include "vm/type_table.h"

namespace relay::python {

namespace nb = nanobind;

/// How Python holds an object. Bindings take and return a plain ObjectRef.
class HostValue {
 public:
  explicit HostValue(ObjectRef value) : value_(std::move(value)) {}
  HostValue(HostValue&&) = default;
  ~HostValue() { release_from_host(std::move(value_)); }

  const ObjectRef& value() const { return value_; }

 private:
  ObjectRef value_;
};

/// The VM or the reference interpreter. Both check their arguments, and neither needs the GIL.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual ObjectRef call(uint32_t function, std::span<const ObjectRef> arguments) = 0;
  virtual ObjectRef call_closure(const ObjectRef& closure, TypeId type,
                                 std::span<const ObjectRef> arguments) = 0;
  /// Safe in any thread and in a signal handler.
  virtual void cancel() noexcept = 0;
  virtual int threads() const = 0;

  bool running = false;  ///< Guarded by the GIL.
};

/// The types and the exported functions of a program.
struct Interface {
  struct Function {
    uint32_t index;
    std::string name;
    Signature signature;
  };

  const TypeTable* types = nullptr;
  std::vector<Function> functions;
};

/// Names and messages come from models, and need not be UTF-8.
inline nb::object text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <typename Items, typename Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

}  // namespace relay::python

template <>
struct nanobind::detail::type_caster<relay::ObjectRef> {
  using Held = make_caster<relay::python::HostValue>;
  NB_TYPE_CASTER(relay::ObjectRef, Held::Name)

  bool from_python(handle source, uint8_t flags, cleanup_list* cleanup) noexcept {
    Held held;
    if (source.is_none() || !held.from_python(source, flags, cleanup)) return false;
    value = static_cast<relay::python::HostValue*>(held)->value();
    return true;
  }

  static handle from_cpp(relay::ObjectRef object, rv_policy /*policy*/, cleanup_list* cleanup) noexcept {
    return Held::from_cpp(relay::python::HostValue(std::move(object)), rv_policy::move, cleanup);
  }
};
