#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "runtime/object.h"

namespace relay {

/// The tag of a tuple. Constructors are numbered from 1 across the whole program, so a tag alone names one.
inline constexpr uint32_t kTupleTag = 0;

/// A tuple or a constructor's value. The fields follow it in the same block.
class ADT final : public Object {
 public:
  static constexpr TypeIndex kType = TypeIndex::ADT;

  /// A value whose fields are null, to be filled in before it is shared.
  static Ref<ADT> allocate(uint32_t tag, size_t size);
  static Ref<ADT> make(uint32_t tag, std::span<const ObjectRef> fields);
  static Ref<ADT> make(uint32_t tag, std::initializer_list<ObjectRef> fields) {
    return make(tag, std::span(fields.begin(), fields.size()));
  }
  static Ref<ADT> tuple(std::span<const ObjectRef> fields) { return make(kTupleTag, fields); }
  static Ref<ADT> tuple(std::initializer_list<ObjectRef> fields) { return make(kTupleTag, fields); }

  /// A value that stands for many cells of a list: see indexed_list.h. `extra_bytes` follow its fields.
  static Ref<ADT> allocate_indexed(uint32_t tag, size_t size, size_t extra_bytes);

  bool is_indexed() const { return is_indexed_; }
  uint32_t tag() const { return tag_; }
  bool is_tuple() const { return tag_ == kTupleTag; }
  size_t size() const { return size_; }
  std::span<ObjectRef> fields() { return {reinterpret_cast<ObjectRef*>(this + 1), size_}; }
  std::span<const ObjectRef> fields() const { return {reinterpret_cast<const ObjectRef*>(this + 1), size_}; }
  const ObjectRef& field(size_t index) const { return fields()[index]; }

 private:
  ADT(uint32_t tag, uint32_t size);
  ~ADT() override;

  bool is_indexed_ = false;  // First, to lie in the padding of Object.
  uint32_t tag_;
  uint32_t size_;
};

}  // namespace relay
