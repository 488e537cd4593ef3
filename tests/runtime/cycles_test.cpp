#include "runtime/cycles.h"

#include <random>
#include <set>

#include "runtime/parts.h"
#include "tests/runtime/counted_closure.h"
#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

/// A closure over a tuple of `payload` and a cell, which holds the closure.
ObjectRef tie_knot(std::atomic<int>& freed, ObjectRef payload = nullptr) {
  const auto cell = make_object<Reference>(nullptr);
  ObjectRef closure = make_object<CountedClosure>(freed, ADT::tuple({cell, std::move(payload)}));
  cell->write(closure);
  return closure;
}

/// The object that follows in such a knot, or null if the knot has been cut.
ObjectRef next_in_knot(const ObjectRef& value) {
  return value.is<Reference>() ? value.as<Reference>()->read() : ObjectRef::share(part_of(value.get(), 0));
}

TEST(Cycles, LiveWhileTheHostHoldsAnyOfTheirObjects) {
  std::atomic<int> freed = 0;
  ObjectRef held = tie_knot(freed);
  for (int step = 0; step < 6; ++step) {
    CycleCollector::instance().collect();
    ASSERT_TRUE(held = next_in_knot(held));
  }
  EXPECT_EQ(freed, 0);
  release_from_host(std::move(held));
  EXPECT_EQ(freed, 1);
}

TEST(Cycles, OfAMillionObjectsAreFreedWithoutRecursion) {
  std::atomic<int> freed = 0;
  Ref<Reference> cell = make_object<Reference>(nullptr);
  ObjectRef chain = cell;
  for (int i = 0; i < 500'000; ++i)
    chain = ADT::make(1, {make_object<CountedClosure>(freed, std::move(chain))});
  cell->write(std::move(chain));
  CycleCollector::instance().collect();
  EXPECT_EQ(freed, 0);
  release_from_host(std::move(cell));
  EXPECT_EQ(freed, 500'000);
}

TEST(Cycles, InRandomGraphsLeaveExactlyWhatTheHostCanReach) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::atomic<int> freed = 0;
    int made = 0;
    std::vector<ObjectRef> held = {make_object<Reference>(nullptr)};
    const auto any = [&] { return held[random() % held.size()]; };
    for (int step = 0; step < 60; ++step) {
      switch (random() % 5) {
        case 0: held.push_back(make_object<Reference>(any())); break;
        case 1: held.push_back(ADT::tuple({any(), any()})); break;
        case 2:
          held.push_back(make_object<CountedClosure>(freed, random() % 4 ? any() : nullptr)), ++made;
          break;
        default:
          if (const ObjectRef cell = any(); cell.is<Reference>()) cell.as<Reference>()->write(any());
      }
      if (step == 30) CycleCollector::instance().collect();
    }
    std::erase_if(held, [&](const ObjectRef& /*value*/) { return random() % 16 != 0; });

    std::set<const Object*> reached;
    const std::function<void(const Object*)> reach = [&](const Object* object) {
      if (object == nullptr || !reached.insert(object).second) return;
      if (is_a<Reference>(object)) return reach(static_cast<const Reference*>(object)->read().get());
      for (size_t i = 0; i < part_count(object); ++i) reach(part_of(object, i));
    };
    for (const ObjectRef& value : held) reach(value.get());
    const auto alive = std::ranges::count_if(reached, is_a<Closure>);
    CycleCollector::instance().collect();
    ASSERT_EQ(freed, made - alive) << "trial " << trial;
    held.clear();
    CycleCollector::instance().collect();
    ASSERT_EQ(freed, made) << "trial " << trial;
  }
}

TEST(Cycles, ThatOtherThreadsAreWalkingAreNeverCut) {
  std::atomic<int> freed = 0;
  std::atomic<int> cut = 0;
  {
    const std::jthread collector([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        CycleCollector::instance().collect();
        std::this_thread::yield();
      }
    });
    std::vector<std::jthread> walkers;
    for (int i = 0; i < 3; ++i) {
      walkers.emplace_back([&] {
        for (int knot = 0; knot < 300; ++knot) {
          ObjectRef held = tie_knot(freed);
          for (int step = 0; step < 3000 && held; ++step) held = next_in_knot(held);
          if (!held) ++cut;
        }
      });
    }
  }
  CycleCollector::instance().collect();
  EXPECT_EQ(cut, 0);
  EXPECT_EQ(freed, 900);
}

TEST(Cycles, ThatAreGarbageDoNotCountAgainstAMemoryLimit) {
  std::atomic<int> freed = 0;
  {
    MemoryBudget budget(3 << 20);
    const MemoryBudget::Scope scope(budget);
    for (int i = 0; i < 100; ++i) tie_knot(freed, NDArray::empty(DType::Int8, {2 << 20}));
  }
  EXPECT_EQ(freed, 100);
}

}  // namespace
}  // namespace relay::test
