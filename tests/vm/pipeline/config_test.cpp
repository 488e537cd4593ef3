#include "tests/vm/pipeline/modules.h"

namespace relay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using PipelineConfigs = PipelineTest;

/// Modules a, b and c from the given files, with c as the output.
std::string three(const std::vector<std::string>& files, const std::string& wiring) {
  return fmt::format(R"({{"modules": [{{"name": "a", "path": "{}.rvm"}}, {{"name": "b", "path": "{}.rvm"}},
                          {{"name": "c", "path": "{}.rvm"}}], "outputs": {{"y": "c"}}, {}}})",
                     files[0], files[1], files[2], wiring);
}

const std::vector<std::string> kAny = {"any", "any", "any"};
const std::string kChain =
    R"("inputs": {"x": "a"}, "connections": [{"from": "a", "to": "b"}, {"from": "b", "to": "c"}])";

TEST_F(PipelineConfigs, WithACycleNameIt) {
  EXPECT_EQ(
      refusal(three(
          kAny,
          R"("inputs": {"x": "c"}, "connections": [{"from": "a", "to": "b"}, {"from": "b", "to": "a"}])")),
      "p.json: connections[1].to: this closes a cycle: a -> b -> a");
}

TEST_F(PipelineConfigs, ListEveryUnknownName) {
  EXPECT_EQ(refusal(three(kAny, R"("inputs": {"x": "d"}, "connections": [{"from": "a.z", "to": "b"}])")),
            "p.json has 2 problems\n"
            "p.json: inputs.x: there is no module 'd'; the modules are a, b, c\n"
            "p.json: connections[0].from: module 'a' has no output 'z'; it has output_0");
}

TEST_F(PipelineConfigs, FeedEachInputOnce) {
  EXPECT_EQ(
      refusal(three(kAny, R"("inputs": {"x": ["a", "b", "c"]}, "connections": [{"from": "a", "to": "b"}])")),
      "p.json: connections[0].to: b.x is fed twice, here and by p.json: inputs.x[1]");
  EXPECT_EQ(refusal(three(kAny, R"("inputs": {"x": ["a", "c"]})")), "p.json: modules[1]: nothing feeds b.x");
}

TEST_F(PipelineConfigs, JoinOnlyTypesThatCanMatch) {
  save_program(vector_identity({3}), folder.path("three.rvm"));
  save_program(vector_identity({4}), folder.path("four.rvm"));
  EXPECT_EQ(refusal(three({"three", "any", "three"}, kChain)), "(no error)");
  EXPECT_EQ(refusal(three({"any", "three", "four"}, kChain)),
            "p.json: connections[1].to: b.output_0 is Tensor[(3), int32], but c.x is Tensor[(4), int32]");
  EXPECT_THAT(refusal(three({"three", "any", "four"}, kChain)), HasSubstr("both 3 and 4"));
  EXPECT_THAT(refusal(three({"any", "three", "four"}, R"("inputs": {"x": ["a", "b", "c"]})")),
              testing::AllOf(HasSubstr("inputs.x[2]"), HasSubstr("both 3 and 4")));
}

TEST_F(PipelineConfigs, NameThePlaceOfAMistake) {
  EXPECT_THAT(refusal(three({"any", "absent", "any"}, kChain)),
              HasSubstr("p.json: modules[1]: cannot read absent.rvm"));
  EXPECT_THAT(refusal(three(kAny, kChain + R"(, "queue": 2)")), HasSubstr("p.json: queue: unknown key"));
  EXPECT_THAT(refusal(three(kAny, kChain + R"(, "queue_size": 0)")),
              HasSubstr("queue_size: expected an integer from 1"));
  EXPECT_EQ(refusal(R"({"modules": [{"name": 3, "path": "x"}]})"),
            "p.json: modules[0].name: expected a string, found 3");
  EXPECT_THAT(refusal(R"({"modules": [{"name": "a", "path": "any.rvm", "cpus": [99999]}],
                          "inputs": {"x": "a"}, "outputs": {"y": "a"}})"),
              HasSubstr("modules[0]: this process may not run on CPU 99999"));
  EXPECT_THAT(refusal("{"), HasSubstr("p.json: invalid JSON"));
}

TEST_F(PipelineConfigs, FromTvmRunEvenAfterTheirFolderHasMoved) {
  write_npz(folder.path("params0.npz"), std::vector<NamedTensor>{{"y", scalar(10)}, {"unused", scalar(0)}});
  folder.write("load_config", R"([
    {"mod_idx": 0, "lib_name": "/exported/add.rvm", "json_name": "json0", "params_name": "params0.npz", "dev": "1,0"},
    {"mod_idx": 1, "lib_name": "add.rvm", "json_name": "json1", "params_name": "", "dev": "1,0"}])");
  folder.write("pipeline_config", R"({
    "module_connection": [
      {"mod_idx": 0, "cpu_affinity": "", "output": [{"output_idx": 0, "dependencies": [
        {"mod_idx": 1, "input_name": "x"}, {"global_output_index": 1}]}]},
      {"mod_idx": 1, "output": [{"output_idx": 0, "dependencies": [{"global_output_index": 0}]}]}],
    "input_connection": [{"global_interface_name": "data", "mod_idx": 0, "module_interface_name": "x"}],
    "param_connection": [{"global_param_name": "param_1", "mod_idx": 1}]})");
  Pipeline pipeline =
      start(R"({"load_config": "/exported/load_config", "pipeline_config": "pipeline_config"})");
  pipeline.set_params("param_1", std::vector<NamedTensor>{{"y", scalar(100)}});
  pipeline.set_input("data", scalar(1));
  pipeline.run();
  EXPECT_THAT(next_scalars(pipeline), ElementsAre(111, 11));
}

}  // namespace
}  // namespace relay::test
