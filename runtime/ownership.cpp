#include "runtime/ownership.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/indexed_list.h"
#include "runtime/ndarray.h"
#include "runtime/parts.h"

namespace relay {
namespace {

/// Who a value is for.
enum class Holder : uint8_t { Host, Program, Both };

constexpr Object::Mark kKept = Object::Mark::Kept;

/// The object that owns the tensor's elements.
const Object& memory_of(const NDArray::Container& tensor) {
  if (tensor.owner()) return *tensor.owner().get();
  return tensor;
}

bool is_hosts_alone(const ObjectRef& value) {
  const auto* tensor = value.as<NDArray::Container>();
  return tensor != nullptr && tensor->is_sole_owner() && !memory_of(*tensor).has(kKept);
}

/// Whether a host's writes to the tensor would reach neither a constant nor a tensor that it has grown from
/// or into. It then grows no further while it is shared.
bool open_to_host(const NDArray::Container& tensor) {
  auto* storage = tensor.owner().as<Storage>();
  if (storage == nullptr) return true;
  if (storage->is_foreign() || (storage->is_growing() && !storage->unique())) return false;
  storage->stop_growing();
  return true;
}

/// Marks a new tuple of tensors as kept, if none of them needs a copy. That is what a stream's step writes.
bool keep_plain_tuple(const Reference& cell) {
  Object* const content = cell.read().get();
  const ADT* tuple = is_a<ADT>(content) ? static_cast<const ADT*>(content) : nullptr;
  const auto can_stay = [](const ObjectRef& field) {
    const auto* tensor = field.as<NDArray::Container>();
    return tensor != nullptr && (memory_of(*tensor).has(kKept) || tensor->is_sole_owner());
  };
  if (tuple == nullptr || !tuple->unique() || tuple->is_indexed() ||
      !std::ranges::all_of(tuple->fields(), can_stay))
    return false;
  for (const ObjectRef& field : tuple->fields()) memory_of(*field.as<NDArray::Container>()).set(kKept);
  tuple->set(kKept);
  return true;
}

/// Copies the tensors that a holder may not have as they are, and makes indexed lists plain. Other threads
/// may share the objects around them, so those are rebuilt, not changed. Nothing recurses, and what was
/// shared stays shared.
class TensorCopier {
 public:
  /// `cells` are references whose contents the program keeps.
  explicit TensorCopier(std::vector<Ref<Reference>> cells = {}) : cells_(std::move(cells)) {}
  TensorCopier(const TensorCopier&) = delete;
  TensorCopier& operator=(const TensorCopier&) = delete;

  /// If memory ran out, a cell is better empty than holding what the host will free.
  ~TensorCopier() {
    for (const Ref<Reference>& cell : cells_) cell->write(nullptr);
  }

  ObjectRef give(ObjectRef value, Holder holder) {
    value = rebuild(std::move(value), holder);
    keep_cells();
    return value;
  }

  void keep_cells() {
    while (!cells_.empty()) {
      const Ref<Reference> cell = std::move(cells_.back());
      cells_.pop_back();
      if (!cell->unique()) cell->write(rebuild(cell->write(nullptr), Holder::Program));
    }
  }

 private:
  struct Frame {
    Object* whole;
    size_t first_part;  // In `parts_`.
    Holder holder;
    bool exclusive;  // Whether the walk's root is the only way to it.
  };

  struct Done {
    ObjectRef original;  // Keeps its address from being reused.
    ObjectRef replacement;
  };

  ObjectRef rebuild(ObjectRef root, Holder holder) {
    visit(root.get(), holder, true);
    while (!frames_.empty()) {
      const Frame frame = frames_.back();
      if (const size_t next = parts_.size() - frame.first_part; next < part_count(frame.whole)) {
        visit(part_of(frame.whole, next), frame.holder, frame.exclusive);
        continue;
      }
      ObjectRef replacement = with_new_parts(frame.whole, std::span(parts_).subspan(frame.first_part));
      if (frame.holder == Holder::Program) (replacement ? replacement.get() : frame.whole)->set(kKept);
      parts_.resize(frame.first_part);
      frames_.pop_back();
      conclude(frame.whole, frame.holder, std::move(replacement));
    }
    ObjectRef replacement = std::move(parts_.back());
    parts_.pop_back();
    return replacement ? std::move(replacement) : std::move(root);
  }

  /// Adds the object's replacement, or null, to `parts_`; or else starts a frame that will.
  void visit(Object* object, Holder holder, bool exclusive) {
    if (is_a<Closure>(object) || is_a<Reference>(object)) holder = Holder::Program;
    if (object == nullptr || (holder == Holder::Program && object->has(kKept))) {
      parts_.emplace_back();
    } else if (is_a<Reference>(object)) {
      cells_.push_back(Ref<Reference>::share(static_cast<Reference*>(object)));
      object->set(kKept);
      parts_.emplace_back();
    } else if (const Done* done = find_done(object, holder)) {
      parts_.push_back(done->replacement);
    } else if (has_parts(object)) {
      frames_.push_back({object, parts_.size(), holder, exclusive && object->unique()});
    } else {
      conclude(object, holder, copy_if_needed(*static_cast<NDArray::Container*>(object), holder, exclusive));
    }
  }

  static NDArray copy_if_needed(const NDArray::Container& tensor, Holder holder, bool exclusive) {
    const auto copy = [&] { return NDArray::copy_of(tensor.dtype(), tensor.shape(), tensor.data()); };
    const Object& memory = memory_of(tensor);
    const bool alone = exclusive && tensor.is_sole_owner();
    if (holder == Holder::Host) return alone && !memory.has(kKept) ? nullptr : copy();
    if (holder == Holder::Both) return open_to_host(tensor) ? nullptr : copy();
    if (memory.has(kKept)) return nullptr;
    NDArray replacement = alone ? nullptr : copy();
    (alone ? memory : *replacement.get()).set(kKept);
    return replacement;
  }

  /// Null if the whole can stay as it is.
  static ObjectRef with_new_parts(const Object* whole, std::span<ObjectRef> parts) {
    const ADT* adt = is_a<ADT>(whole) ? static_cast<const ADT*>(whole) : nullptr;
    const bool is_indexed = adt != nullptr && adt->is_indexed();
    if (!is_indexed && std::ranges::none_of(parts, &ObjectRef::get)) return nullptr;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i]) parts[i] = ObjectRef::share(part_of(whole, i));
    }
    if (is_indexed) return plain_cells(*adt, parts[0], parts[1]);
    if (adt != nullptr) return ADT::make(adt->tag(), parts);
    return static_cast<const Closure*>(whole)->with_captures(parts);
  }

  const Done* find_done(const Object* object, Holder holder) const {
    if (object->unique()) return nullptr;
    const auto& done = done_[static_cast<int>(holder)];
    const auto found = done.find(object);
    return found != done.end() ? &found->second : nullptr;
  }

  void conclude(Object* object, Holder holder, ObjectRef replacement) {
    if (!object->unique())
      done_[static_cast<int>(holder)].emplace(object, Done{ObjectRef::share(object), replacement});
    parts_.push_back(std::move(replacement));
  }

  std::vector<Ref<Reference>> cells_;
  std::vector<Frame> frames_;
  std::vector<ObjectRef> parts_;  // For the parts visited so far of each frame, a replacement or null.
  std::unordered_map<const Object*, Done> done_[3];
};

}  // namespace

ObjectRef CallOwnership::finish(ObjectRef result) {
  for (const Ref<Reference>& cell : written_) cell->awaits_ownership_ = false;
  std::erase_if(written_, [](const Ref<Reference>& cell) { return keep_plain_tuple(*cell); });
  if (!written_.empty()) {
    // The writes have happened, so their copies cannot be refused.
    const MemoryBudget::Unlimited unlimited;
    TensorCopier(std::exchange(written_, {})).keep_cells();
  }
  return for_host(std::move(result));
}

ObjectRef for_program(ObjectRef value) { return TensorCopier().give(std::move(value), Holder::Program); }

ObjectRef for_host(ObjectRef value) {
  // Most results are new tensors, or a new tuple of them.
  if (!value || is_hosts_alone(value)) return value;
  if (const auto* adt = value.as<ADT>();
      adt && adt->unique() && std::ranges::all_of(adt->fields(), is_hosts_alone))
    return value;
  return TensorCopier().give(std::move(value), Holder::Host);
}

ObjectRef share_with_host(Reference& cell) {
  const ObjectRef content = cell.read();
  ObjectRef shared = TensorCopier().give(content, Holder::Both);
  if (!shared.same_as(content)) cell.write(shared);
  return shared;
}

}  // namespace relay
