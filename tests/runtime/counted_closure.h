#pragma once

#include <atomic>

#include "runtime/closure.h"

namespace relay::test {

/// A closure with one capture, which counts its own destruction.
class CountedClosure final : public Closure {
 public:
  static constexpr TypeIndex kType = TypeIndex::RecClosure;

  CountedClosure(std::atomic<int>& freed, ObjectRef captured)
      : Closure(kType), freed_(freed), captured_(std::move(captured)) {}
  ~CountedClosure() override { ++freed_; }

  size_t capture_count() const override { return 1; }
  Object* captured(size_t /*index*/) const override { return captured_.get(); }
  Ref<Closure> with_captures(std::span<ObjectRef> objects) const override {
    return make_object<CountedClosure>(freed_, std::move(objects[0]));
  }

 private:
  std::atomic<int>& freed_;
  ObjectRef captured_;
};

}  // namespace relay::test
