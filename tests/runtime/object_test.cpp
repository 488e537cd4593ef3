#include "runtime/object.h"

#include <thread>

#include "runtime/adt.h"
#include "runtime/dlpack.h"
#include "runtime/reference.h"
#include "tests/runtime/counted_closure.h"
#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Objects, LiveUntilTheirLastReferenceGoes) {
  std::atomic<int> freed = 0;
  ObjectRef first = make_object<CountedClosure>(freed, nullptr);
  ObjectRef second = first;
  EXPECT_FALSE(first->unique());
  first = nullptr;
  EXPECT_EQ(freed, 0);
  EXPECT_TRUE(second->unique());
  second = nullptr;
  EXPECT_EQ(freed, 1);
}

TEST(Objects, DowncastOnlyToTheirKindOrItsBase) {
  std::atomic<int> freed = 0;
  const ObjectRef closure = make_object<CountedClosure>(freed, nullptr);
  EXPECT_EQ(downcast<Closure>(closure).get(), closure.get());
  EXPECT_EQ(closure.as<ADT>(), nullptr);
  EXPECT_THROW(downcast<ADT>(closure), InternalError);
  EXPECT_THROW(NDArray{closure}, InternalError);
  EXPECT_FALSE(ObjectRef().is<Closure>());
}

TEST(Objects, InAChainOfAMillionAreFreedWithoutRecursion) {
  std::atomic<int> freed = 0;
  ObjectRef chain;
  for (int i = 0; i < 333'334; ++i) {
    chain = ADT::make(1, {make_object<Reference>(make_object<CountedClosure>(freed, std::move(chain)))});
  }
  chain = nullptr;
  EXPECT_EQ(freed, 333'334);
}

TEST(Objects, AreCountedExactlyFromManyThreads) {
  const NDArray shared = NDArray::zeros(DType::Int8, {});
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int turn = 0; turn < 20'000; ++turn) ADT::tuple({shared, shared});
    });
  }
  threads.clear();
  EXPECT_TRUE(shared->unique());
}

TEST(Tensors, DescribeThemselvesToDLPack) {
  const NDArray tensor = NDArray::zeros(DType::BFloat16, {5, 7});
  const DLTensor& view = tensor.dl_tensor();
  EXPECT_THAT(std::vector(view.shape, view.shape + view.ndim), ElementsAre(5, 7));
  EXPECT_THAT(std::vector(view.strides, view.strides + view.ndim), ElementsAre(7, 1));
  EXPECT_EQ(view.dtype.code, kDLBfloat);
  EXPECT_EQ(view.dtype.bits, 16);
  EXPECT_EQ(tensor.bytes(), 70U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(view.data) % 64, 0U);
}

TEST(Tensors, RefuseSizesThatOverflow) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_THAT(error_from([] { NDArray::empty(DType::Int8, {kHuge, kHuge}); }), HasSubstr("too large"));
  EXPECT_THAT(error_from([] { NDArray::empty(DType::Int8, {0, kHuge, kHuge}); }), HasSubstr("too large"));
  EXPECT_THAT(error_from([] { NDArray::empty(DType::Int8, {-2, -3}); }), HasSubstr("negative"));
  EXPECT_THAT(error_from([] { NDArray::empty(DType::Int64, {kHuge, 1 << 26}); }), HasSubstr("out of memory"));
}

TEST(Tensors, ShareTheirMemoryWhenReshaped) {
  NDArray flat = tensor_of<int32_t>(DType::Int32, {4}, {1, 2, 3, 4});
  EXPECT_TRUE(flat.is_sole_owner());
  const NDArray square = flat.reshaped(std::vector<int64_t>{2, 2});
  EXPECT_EQ(square.data(), flat.data());
  EXPECT_FALSE(flat.is_sole_owner());
  EXPECT_FALSE(square.is_sole_owner());
  flat = nullptr;
  EXPECT_TRUE(square.is_sole_owner());
  EXPECT_THAT(elements_of<int32_t>(square), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(error_from([&] { square.reshaped(std::vector<int64_t>{3}); }), "cannot reshape (2, 2) to (3,)");
}

TEST(Tensors, ViewOnlyWhatTheirStorageHolds) {
  const Ref<Storage> storage = Storage::allocate(16);
  const std::vector<int64_t> shape = {3};
  EXPECT_EQ(NDArray::view(storage, 4, DType::Int32, shape).data(), storage->data() + 4);
  EXPECT_THROW(NDArray::view(storage, 8, DType::Int32, shape), InternalError);
  EXPECT_THROW(NDArray::view(storage, 2, DType::Int32, shape), InternalError);
}

TEST(DLPack, DenseTensorsPassBothWaysWithoutACopy) {
  const NDArray original = tensor_of<float>(DType::Float32, {2}, {1, 2});
  NDArray imported = import_tensor(export_tensor(original));
  EXPECT_EQ(imported.data(), original.data());
  EXPECT_FALSE(imported.is_sole_owner());
  EXPECT_FALSE(original->unique());
  imported = nullptr;
  EXPECT_TRUE(original->unique());
}

TEST(DLPack, StridedTensorsAreGathered) {
  int16_t data[] = {0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2};
  int64_t strides[] = {-1, 3};
  const DLTensor tensor{data, {kDLCPU, 0}, 2, {kDLInt, 16, 1}, shape, strides, 4};
  EXPECT_THAT(elements_of<int16_t>(import_tensor(tensor, nullptr)), ElementsAre(2, 5, 1, 4, 0, 3));
}

TEST(DLPack, ARefusedTensorIsStillDeleted) {
  const NDArray original = NDArray::zeros(DType::Float32, {2});
  DLManagedTensor* managed = export_tensor(original);
  managed->dl_tensor.device.device_type = kDLCUDA;
  EXPECT_THAT(error_from([&] { import_tensor(managed); }), HasSubstr("not in CPU memory"));
  EXPECT_TRUE(original->unique());
}

}  // namespace
}  // namespace relay::test
