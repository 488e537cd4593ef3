#include "runtime/object.h"

#include <vector>

#include "runtime/error.h"

namespace relay {
namespace {

/// Objects nested deeper than this wait in a list for the outermost destroy().
constexpr int kMaxNestedDestructors = 32;

struct Teardown {
  int depth = 0;
  std::vector<const Object*> deferred;
};

constinit thread_local Teardown* current_teardown = nullptr;

}  // namespace

std::string_view describe(TypeIndex type) {
  switch (type) {
    case TypeIndex::NDArray: return "a tensor";
    case TypeIndex::ADT: return "a tuple or constructor value";
    case TypeIndex::Reference: return "a reference";
    case TypeIndex::Storage: return "a storage block";
    case TypeIndex::Executable: return "an executable";
    case TypeIndex::HostFunction:
    case TypeIndex::VMClosure:
    case TypeIndex::InterpreterClosure:
    case TypeIndex::RecClosure: return "a function";
  }
  internal_error("unknown type index");
}

void Object::destroy() const noexcept {
  // Tensors, the commonest objects, never form chains.
  if (type_ == TypeIndex::NDArray) {
    delete this;
    return;
  }
  if (Teardown* teardown = current_teardown) {
    if (teardown->depth == kMaxNestedDestructors) {
      teardown->deferred.push_back(this);
      return;
    }
    ++teardown->depth;
    delete this;
    --teardown->depth;
    return;
  }
  Teardown teardown;
  current_teardown = &teardown;
  delete this;
  while (!teardown.deferred.empty()) {
    const Object* next = teardown.deferred.back();
    teardown.deferred.pop_back();
    delete next;
  }
  current_teardown = nullptr;
}

void bad_downcast(const Object* object) {
  internal_error(fmt::format("a value of another kind was expected, not {}",
                             object == nullptr ? "null" : describe(object->type_index())));
}

}  // namespace relay
