#include "vm/unshare_constants.h"

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/adt.h"
#include "runtime/reference.h"
#include "vm/vm_closure.h"

namespace relay {
namespace {

class Unsharer {
 public:
  explicit Unsharer(const std::byte* file) : file_(file) {}

  void run(ObjectRef& root) {
    visit(root);
    while (!pending_.empty()) {
      Object* object = pending_.back();
      pending_.pop_back();
      if (is_a<ADT>(object)) {
        for (ObjectRef& field : static_cast<ADT*>(object)->fields()) visit(field);
      } else if (is_a<VMClosure>(object)) {
        // A captured tensor is copied if it is ever returned. A captured tuple cannot wait for that: threads
        // may share the closure by then.
        for (const Register& capture : static_cast<VMClosure*>(object)->captures()) {
          if (capture.holds_object()) enqueue(capture.object());
        }
      } else if (auto* cell = static_cast<Reference*>(object); views_file(cell->read())) {
        cell->write(copy_of(cell->read()));
      } else {
        enqueue(cell->read().get());
      }
    }
  }

 private:
  bool views_file(const ObjectRef& value) const {
    if (!value.is<NDArray>()) return false;
    const auto* storage = NDArray(value).owner().as<Storage>();
    return storage != nullptr && storage->data() == file_;
  }

  /// One copy serves every place that holds the same tensor.
  const NDArray& copy_of(const ObjectRef& tensor) {
    auto& [original, copy] = copies_[tensor.get()];
    if (!copy) {
      original = tensor;  // Keeps its address from being reused.
      copy = NDArray(tensor).clone();
    }
    return copy;
  }

  void enqueue(Object* object) {
    if (!is_a<ADT>(object) && !is_a<Reference>(object) && !is_a<VMClosure>(object)) return;
    if (object->unique() || shared_.insert(object).second) pending_.push_back(object);
  }

  void visit(ObjectRef& slot) {
    if (views_file(slot)) {
      slot = copy_of(slot);
    } else {
      enqueue(slot.get());
    }
  }

  const std::byte* file_;
  std::vector<Object*> pending_;
  std::unordered_set<const Object*> shared_;
  std::unordered_map<const Object*, std::pair<ObjectRef, NDArray>> copies_;
};

}  // namespace

void unshare_constants(ObjectRef& result, const Executable& executable) {
  Unsharer(executable.bytes().data()).run(result);
}

}  // namespace relay
