#pragma once

// The values that the VM and the reference interpreter share: counted objects and references to them.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/memory.h"

namespace relay {

/// Every kind of object, including those that higher layers define.
enum class TypeIndex : uint8_t {
  NDArray,
  ADT,
  Reference,
  Storage,
  Executable,
  VMClosure,
  InterpreterClosure,
  RecClosure,
  HostFunction,
};

/// The kind as a message names it, such as "a tensor".
std::string_view describe(TypeIndex type);

/// The base of counted objects, which make_object() creates. A subclass declares `static constexpr TypeIndex
/// kType` and passes it to this constructor; a base of several kinds declares `static bool
/// covers(TypeIndex)`. Counts are atomic. Chains of any length are freed in bounded stack.
class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  TypeIndex type_index() const { return type_; }

  /// Whether the caller's reference is the only one.
  bool unique() const { return use_count() == 1; }
  uint32_t use_count() const { return count_.load(std::memory_order_acquire); }

  /// Facts that stay true once a walk over values has found them, so that later walks stop here.
  enum class Mark : uint8_t {
    Kept,     ///< A program may keep it from one call to the next: see ownership.h.
    Acyclic,  ///< It leads to no reference: see cycles.h.
  };
  bool has(Mark mark) const { return marks_[static_cast<int>(mark)].load(std::memory_order_relaxed); }
  void set(Mark mark) const { marks_[static_cast<int>(mark)].store(true, std::memory_order_relaxed); }

  /// Manual counting, for holders that cannot be an ObjectRef, such as a VM register or a C handle.
  void retain() const noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  void release() const noexcept {
    if (unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  /// Asks `new` for room after the object: `new (Object::Trailing{bytes}) T(...)`.
  struct Trailing {
    size_t bytes;
  };
  static void* operator new(size_t bytes) { return allocate(bytes); }
  static void* operator new(size_t bytes, Trailing trailing) { return allocate(bytes + trailing.bytes); }
  static void operator delete(void* block) { deallocate(block); }
  static void operator delete(void* block, Trailing /*trailing*/) { deallocate(block); }

 protected:
  /// The count starts at one, for ObjectRef::adopt() to take.
  explicit Object(TypeIndex type) : type_(type) {}
  virtual ~Object() = default;

 private:
  void destroy() const noexcept;

  mutable std::atomic<uint32_t> count_ = 1;
  TypeIndex type_;
  mutable std::atomic<bool> marks_[2] = {};
};

/// Whether `object` is a T. Null is not.
template <typename T>
bool is_a(const Object* object) {
  if (object == nullptr) return false;
  if constexpr (requires { T::kType; }) {
    return object->type_index() == T::kType;
  } else {
    return T::covers(object->type_index());
  }
}

/// A nullable counted reference to any object, the size of a pointer.
class ObjectRef {
 public:
  ObjectRef() = default;
  ObjectRef(std::nullptr_t) {}
  ObjectRef(const ObjectRef& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  ObjectRef(ObjectRef&& other) noexcept : object_(other.detach()) {}
  ObjectRef& operator=(ObjectRef other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~ObjectRef() {
    if (object_ != nullptr) object_->release();
  }

  /// Takes over one count that the caller holds.
  static ObjectRef adopt(Object* object) noexcept {
    ObjectRef ref;
    ref.object_ = object;
    return ref;
  }
  /// Adds a reference to an object that something else keeps alive.
  static ObjectRef share(Object* object) noexcept {
    if (object != nullptr) object->retain();
    return adopt(object);
  }
  /// Hands this reference's count to the caller, and becomes null.
  [[nodiscard]] Object* detach() noexcept { return std::exchange(object_, nullptr); }

  Object* get() const { return object_; }
  Object* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool same_as(const ObjectRef& other) const { return object_ == other.object_; }

  template <typename T>
  bool is() const {
    return is_a<T>(object_);
  }
  /// The object if it is a T, or else null.
  template <typename T>
  T* as() const {
    static_assert(std::is_base_of_v<Object, T>, "for a tensor, use is<NDArray>() and NDArray(ref)");
    return is<T>() ? static_cast<T*>(object_) : nullptr;
  }

 private:
  Object* object_ = nullptr;
};

/// Throws InternalError: types are checked before a program runs, so a failed downcast is our fault.
[[noreturn]] void bad_downcast(const Object* object);

/// A nullable counted reference to a T.
template <typename T>
class Ref : public ObjectRef {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  template <typename Derived>
    requires std::is_base_of_v<T, Derived>
  Ref(Ref<Derived> other) noexcept : ObjectRef(std::move(other)) {}

  static Ref adopt(T* object) noexcept { return Ref(ObjectRef::adopt(object)); }
  static Ref share(T* object) noexcept { return Ref(ObjectRef::share(object)); }

  T* get() const { return static_cast<T*>(ObjectRef::get()); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }

 private:
  explicit Ref(ObjectRef ref) noexcept : ObjectRef(std::move(ref)) {}
};

template <typename T, typename... Args>
Ref<T> make_object(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

/// The checked downcast: `ref` must hold a T.
template <typename T>
Ref<T> downcast(ObjectRef ref) {
  if (!ref.is<T>()) bad_downcast(ref.get());
  return Ref<T>::adopt(static_cast<T*>(ref.detach()));
}

}  // namespace relay
