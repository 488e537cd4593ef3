#include "runtime/indexed_list.h"

#include <gtest/gtest.h>

#include <random>

#include "runtime/ndarray.h"
#include "runtime/ownership.h"

namespace relay {
namespace {

constexpr uint32_t kConsTag = 1;
constexpr uint32_t kNilTag = 2;

ObjectRef boxed(int number) { return NDArray::copy_of(DType::Int32, {}, &number); }
int unboxed(const ObjectRef& element) { return *NDArray(element).data_as<int>(); }

ObjectRef list_of(const std::vector<int>& numbers) {
  ObjectRef list = ADT::make(kNilTag, {});
  for (size_t i = numbers.size(); i-- > 0;) list = ADT::make(kConsTag, {boxed(numbers[i]), list});
  return list;
}

std::vector<int> as_the_host_sees(const ObjectRef& list) {
  std::vector<int> numbers;
  for (Ref<ADT> cell = downcast<ADT>(for_host(list)); cell->tag() == kConsTag;
       cell = downcast<ADT>(cell->field(1)))
    numbers.push_back(unboxed(cell->field(0)));
  return numbers;
}

TEST(IndexedLists, AgreeWithVectorsInEveryVersion) {
  std::mt19937 random(1);
  ListReader reader;
  std::vector<std::pair<ObjectRef, std::vector<int>>> versions;
  for (const size_t length : {9, 17, 64, 65, 600})
    versions.emplace_back(list_of(std::vector(length, -1)), std::vector(length, -1));
  for (int step = 0; step < 3000; ++step) {
    auto [list, numbers] = versions[random() % versions.size()];
    const auto index = static_cast<int64_t>(random() % numbers.size());
    ASSERT_EQ(unboxed(reader.element(list, kConsTag, index)), numbers[index]);
    if (const ADT& cell = *list.as<ADT>(); step % 4 == 0 && numbers.size() > 1) {
      list = cell.is_indexed() ? head_and_tail(cell)[1] : cell.field(1);
      numbers.erase(numbers.begin());
    } else if (step % 4 == 1) {
      list = ADT::make(kConsTag, {boxed(step), list});
      numbers.insert(numbers.begin(), step);
    } else {
      list = with_element(list, kConsTag, index, boxed(numbers[index] = step));
    }
    versions.emplace_back(list, numbers);
  }
  for (const auto& [list, numbers] : versions) ASSERT_EQ(as_the_host_sees(list), numbers);
}

TEST(IndexedLists, ShareNearlyAllWithTheVersionBefore) {
  const auto bytes_of_all_versions = [](int length) {
    MemoryBudget budget;
    const MemoryBudget::Scope charged(budget);
    std::vector versions = {list_of(std::vector(length, 0))};
    for (int i = 0; i < length; ++i) versions.push_back(with_element(versions.back(), kConsTag, i, boxed(i)));
    return budget.peak();
  };
  EXPECT_LE(bytes_of_all_versions(20'000), 13 * bytes_of_all_versions(2000));
}

TEST(IndexedLists, AreKeptForAPlainListThatIsReadAgain) {
  const ObjectRef list = list_of(std::vector(100, 0));
  ListReader reader;
  const ObjectRef element = reader.element(list, kConsTag, 99);
  // Its cell, the reader's one copy, and this test hold it.
  for (int i = 0; i < 100; ++i) reader.element(list, kConsTag, i);
  EXPECT_EQ(element->use_count(), 3);
  reader.clear();
  EXPECT_EQ(element->use_count(), 2);
  EXPECT_TRUE(list->unique());
}

}  // namespace
}  // namespace relay
