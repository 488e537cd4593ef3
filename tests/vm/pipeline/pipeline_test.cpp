#include <malloc.h>

#include <thread>

#include "runtime/adt.h"
#include "tests/vm/pipeline/modules.h"

namespace relay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// first = a + b; left = first + a; right = first + b; sum = left + right = 3(a + b).
std::string diamond(const std::string& settings = "") {
  return "{" + settings + R"(
    "modules": [{"name": "last", "path": "add.rvm"}, {"name": "left", "path": "add.rvm"},
                {"name": "right", "path": "add.rvm"}, {"name": "first", "path": "add.rvm"}],
    "inputs": {"a": ["first.x", "left.y"], "b": ["first.y", "right.y"]},
    "connections": [{"from": "first", "to": ["left.x", "right.x"]},
                    {"from": "left.output_0", "to": "last.x"}, {"from": "right.0", "to": "last.1"}],
    "outputs": {"sum": "last", "early": "first"}})";
}

const std::string kVectorChain = R"({
  "modules": [{"name": "a", "path": "any.rvm"}, {"name": "b", "path": "any.rvm"}],
  "inputs": {"x": "a"}, "connections": [{"from": "a", "to": "b"}], "outputs": {"y": "b"}})";

int64_t submit(Pipeline& pipeline, int32_t a, int32_t b = 0) {
  pipeline.set_input("a", scalar(a));
  pipeline.set_input("b", scalar(b));
  return pipeline.run();
}

TEST_F(PipelineTest, InputsFeedAnyModulesAndOutputsComeFromAny) {
  Pipeline pipeline = start(diamond());
  EXPECT_EQ(pipeline.num_inputs(), 2U);
  EXPECT_EQ(pipeline.num_outputs(), 2U);
  submit(pipeline, 1, 10);
  pipeline.set_input("a", scalar(2));
  EXPECT_THAT(elements_of<int32_t>(pipeline.get_input("b")), ElementsAre(10));
  EXPECT_EQ(pipeline.run(), 1);
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(33, 11));
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(36, 12));
  EXPECT_FALSE(pipeline.get_output());
}

TEST_F(PipelineTest, OneBufferMayBeReusedWithoutWaiting) {
  Pipeline pipeline = start(kVectorChain);
  const NDArray buffer = NDArray::zeros(DType::Int32, {1});
  for (int32_t i = 0; i < 100; ++i) {
    *buffer.data_as<int32_t>() = i;
    pipeline.set_input("x", buffer);
    pipeline.run();
  }
  for (int32_t i = 0; i < 100; ++i) ASSERT_THAT(next_scalars(pipeline), ElementsAre(i));
}

TEST_F(PipelineTest, WritingToAResultLeavesTheInputThatItCameFrom) {
  Pipeline pipeline = start(kVectorChain);
  pipeline.set_input("x", NDArray::zeros(DType::Int32, {1000}));
  for (int item = 0; item < 2; ++item) {
    pipeline.run();
    const NDArray result(pipeline.get_output()->outputs.at(0));
    EXPECT_EQ(*result.data_as<int32_t>(), 0);
    *result.data_as<int32_t>() = 7;
  }
}

TEST_F(PipelineTest, AHundredThousandItemsPassInOrderAndInFlatMemory) {
  constexpr int32_t kItems = 100'000;
  Pipeline pipeline = start(diamond(R"("queue_size": 64, "max_pending": 256,)"));
  const std::jthread producer([&] {
    for (int32_t i = 0; i < kItems; ++i) submit(pipeline, i);
    pipeline.stop();
  });
  int32_t count = 0;
  size_t settled = 0;
  for (; pipeline.wait_for_output(Pipeline::kForever); ++count) {
    if (next_scalars(pipeline) != std::vector{3 * count, count}) break;
    if (count == kItems / 2) settled = mallinfo2().uordblks;
  }
  pipeline.stop(0);
  EXPECT_EQ(count, kItems);
  EXPECT_LT(mallinfo2().uordblks, settled + (size_t{4} << 20));
  EXPECT_EQ(pipeline.statistics().at(1).items, kItems);
}

TEST_F(PipelineTest, OneItemsFailureLeavesTheOthers) {
  Pipeline pipeline = start(diamond());
  for (const int32_t a : {5, kFails, 7}) submit(pipeline, a);
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(15, 5));
  const PipelineResult failed = pipeline.get_output().value();
  EXPECT_EQ(failed.item, 1);
  EXPECT_THAT(failed.error, testing::AllOf(HasSubstr("module 'first'"), HasSubstr("unlucky input")));
  EXPECT_FALSE(failed.cancelled);
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(21, 7));
}

TEST_F(PipelineTest, AFullQueueMakesTheCallerWaitUntilItIsStopped) {
  Pipeline pipeline = start(diamond(R"("queue_size": 2,)"));
  for (const int32_t a : {kNeverEnds, 1, 2}) submit(pipeline, a);
  EXPECT_FALSE(pipeline.wait_for_room(0.01));
  std::jthread caller([&] { EXPECT_THROW(submit(pipeline, 3), Cancelled); });
  pipeline.stop(0);
  caller.join();
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(pipeline.get_output()->cancelled);
  EXPECT_FALSE(pipeline.wait_for_output(Pipeline::kForever));
}

TEST_F(PipelineTest, StopDrainsWhatWasSubmitted) {
  Pipeline pipeline = start(diamond());
  for (int32_t i = 0; i < 20; ++i) submit(pipeline, i);
  pipeline.stop();
  pipeline.stop();
  for (int32_t i = 0; i < 20; ++i) ASSERT_THAT(next_scalars(pipeline), ElementsAre(3 * i, i));
}

TEST_F(PipelineTest, AnEndlessItemHoldsUpNeitherATimedDrainNorDestruction) {
  Pipeline drained = start(diamond());
  submit(drained, kNeverEnds);
  drained.stop(0.01);
  EXPECT_TRUE(drained.get_output()->cancelled);
  Pipeline abandoned = start(diamond());
  submit(abandoned, kNeverEnds);
}

TEST_F(PipelineTest, ARefusedInputDoesNotLeaveTheLastOneInPlace) {
  Pipeline pipeline = start(diamond());
  submit(pipeline, 1);
  EXPECT_THAT(error_from([&] { pipeline.set_input("a", NDArray::zeros(DType::Float32, {})); }),
              HasSubstr("float32"));
  EXPECT_EQ(error_from([&] { pipeline.run(); }), "the pipeline's input 'a' is not set");
  EXPECT_EQ(error_from([&] { pipeline.set_input("c", scalar(1)); }),
            "the pipeline has no input 'c'; it has a, b");
}

TEST_F(PipelineTest, ParametersApplyFromTheNextItemOn) {
  Pipeline pipeline = start(R"({
    "modules": [{"name": "a", "path": "add.rvm"}, {"name": "b", "path": "add.rvm"}],
    "inputs": {"x": "a.x"}, "params": {"weights": ["a", "b"]},
    "connections": [{"from": "a", "to": "b.x"}], "outputs": {"y": "b"}})");
  pipeline.set_input("x", scalar(1));
  EXPECT_THAT(error_from([&] { pipeline.run(); }), HasSubstr("nothing feeds a.y"));
  const auto set = [&](const std::string& name, int32_t value) {
    pipeline.set_params("weights", std::vector<NamedTensor>{{name, scalar(value)}});
  };
  for (const int32_t y : {10, 100}) {
    set("y", y);
    pipeline.run();
  }
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(21));
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(201));
  EXPECT_THAT(error_from([&] { set("x", 0); }), HasSubstr("a.x is connected"));
  EXPECT_THAT(error_from([&] { set("z", 0); }), HasSubstr("no module"));
}

TEST_F(PipelineTest, ConstructorsAreMatchedByNameAcrossModules) {
  const auto list = [](uint32_t cons, uint32_t nil) {
    return identity({{.kind = ValueType::Kind::Tensor, .dtype = DType::Int32},
                     {.kind = ValueType::Kind::Data,
                      .name = "List",
                      .constructors = {{"Cons", cons, {0, 1}}, {"Nil", nil, {}}}}});
  };
  save_program(list(1, 2), folder.path("a.rvm"));
  save_program(list(3, 4), folder.path("b.rvm"));
  Pipeline pipeline = start(R"({"modules": [{"name": "a", "path": "a.rvm"}, {"name": "b", "path": "b.rvm"}],
    "inputs": {"x": "a"}, "connections": [{"from": "a", "to": "b"}], "outputs": {"y": "b"}})");
  pipeline.set_input("x", ADT::make(1, {scalar(7), ADT::make(2, {})}));
  pipeline.run();
  const Ref<ADT> result = downcast<ADT>(pipeline.get_output()->outputs.at(0));
  EXPECT_EQ(result->tag(), 3U);
  EXPECT_THAT(elements_of<int32_t>(result->field(0)), ElementsAre(7));
  EXPECT_EQ(result->field(1).as<ADT>()->tag(), 4U);
}

}  // namespace
}  // namespace relay::test
