#include "runtime/ownership.h"

#include "runtime/adt.h"
#include "tests/runtime/counted_closure.h"
#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::ElementsAre;

NDArray one_and_two() { return tensor_of<int32_t>(DType::Int32, {2}, {1, 2}); }

void spoil(const ObjectRef& tensor) { NDArray(tensor).data_as<int32_t>()[0] = 9; }

TEST(Ownership, CopiesNothingThatOnlyTheRunHasSeen) {
  CallOwnership ownership;
  const auto cell = make_object<Reference>(nullptr);
  NDArray state = one_and_two();
  NDArray output = one_and_two();
  const void* const addresses[] = {state.data(), output.data()};
  ownership.write(*cell, std::move(state));
  ObjectRef result = ADT::tuple({ADT::make(1, {std::move(output)})});
  result = ownership.finish(std::move(result));
  EXPECT_EQ(NDArray(cell->read()).data(), addresses[0]);
  EXPECT_EQ(NDArray(result.as<ADT>()->field(0).as<ADT>()->field(0)).data(), addresses[1]);

  // Nor does it copy state that a later run puts in a new tuple.
  const ObjectRef kept = cell->read();
  ownership.write(*cell, ADT::tuple({kept}));
  ownership.finish(nullptr);
  EXPECT_EQ(NDArray(cell->read().as<ADT>()->field(0)).data(), addresses[0]);
}

TEST(Ownership, CopiesAnArgumentOnceAndLeavesTheHostsTupleAlone) {
  const NDArray argument = one_and_two();
  const Ref<ADT> pair = ADT::tuple({argument, argument});
  const Ref<ADT> kept = downcast<ADT>(for_program(pair));
  spoil(argument);
  EXPECT_THAT(elements_of<int32_t>(kept->field(0)), ElementsAre(1, 2));
  EXPECT_TRUE(kept->field(0).same_as(kept->field(1)));
  EXPECT_TRUE(pair->field(0).same_as(argument));
}

TEST(Ownership, CopiesFormerStateThatTheHostRefillsAndPassesBack) {
  CallOwnership ownership;
  const auto cell = make_object<Reference>(for_program(one_and_two()));
  const ObjectRef buffer = ownership.finish(cell->write(nullptr));
  ownership.write(*cell, buffer);
  ownership.finish(nullptr);
  spoil(buffer);
  EXPECT_THAT(elements_of<int32_t>(cell->read()), ElementsAre(1, 2));
}

TEST(Ownership, ReachesTheEndOfALongChainOfEveryKind) {
  std::atomic<int> freed = 0;
  const NDArray argument = one_and_two();
  ObjectRef chain = argument.reshaped(std::array<int64_t, 2>{2, 1});
  for (int i = 0; i < 200'000; ++i) {
    chain = ADT::make(1, {make_object<CountedClosure>(freed, std::move(chain))});
    if (i % 100'000 == 0) chain = CallOwnership::make_reference(std::move(chain));
  }
  chain = CallOwnership().finish(std::move(chain));
  EXPECT_TRUE(argument->unique());
}

}  // namespace
}  // namespace relay::test
