#include "compiler/passes/fusion/separable.h"

#include <algorithm>
#include <unordered_map>

namespace relay::compiler::fusion {
namespace {

/// For one image. With fewer pixels, threads would divide the pointwise weights, and each repeat the
/// depthwise work.
constexpr int64_t kLeastPixels = 512;
constexpr int64_t kLeastBytes = int64_t{512} << 10;

/// The group's convolution, if it is float32 throughout and has constant weights.
ConvolutionKernel* float_convolution(const Graph& graph, Group& group) {
  auto* convolution = std::get_if<ConvolutionKernel>(&group.body);
  const bool fits = convolution != nullptr && convolution->accumulator == DType::Float32 &&
                    graph.type(group.result).dtype == DType::Float32 && graph.is_weights(group.operands[1]);
  return fits ? convolution : nullptr;
}

bool is_pointwise(const ConvolutionKernel& convolution) {
  return convolution.groups == 1 &&
         std::ranges::all_of(convolution.axes, [](const ConvolutionKernel::Axis& axis) {
           return axis.window == 1 && axis.stride == 1 && axis.padding_before == 0 &&
                  axis.output == axis.input;
         });
}

bool is_large_depthwise(const ConvolutionKernel& convolution) {
  const int64_t channels = convolution.input_channels;
  int64_t pixels = 1;
  for (const ConvolutionKernel::Axis& axis : convolution.axes) pixels *= estimate(axis.output);
  return convolution.groups > 1 && convolution.groups == channels &&
         convolution.channel.extent() == channels &&
         convolution.epilogue.offset == convolution.pixel * channels + convolution.channel &&
         pixels >= kLeastPixels && pixels >= kLeastBytes / size_of(DType::Float32) / channels;
}

}  // namespace

void join_separable_pairs(const Graph& graph, std::vector<Group>& groups) {
  std::unordered_map<int, Group*> depthwise_by_result;
  for (Group& group : groups) {
    ConvolutionKernel* convolution = float_convolution(graph, group);
    if (convolution == nullptr) continue;
    const Graph::Vertex& result = graph[group.result];
    if (is_large_depthwise(*convolution) && !result.escapes && result.users.size() == 1)
      depthwise_by_result[group.result.id] = &group;

    const auto found = depthwise_by_result.find(group.operands[0].id);
    if (found == depthwise_by_result.end() || !is_pointwise(*convolution)) continue;
    Group& first = *found->second;
    const auto& depthwise = std::get<ConvolutionKernel>(first.body);
    if (depthwise.input_channels != convolution->input_channels) continue;
    convolution->depthwise = {depthwise};
    group.operands = {first.operands[0], group.operands[1], first.operands[1]};
    group.members.insert(group.members.begin(), first.members.begin(), first.members.end());
    first.members.clear();
  }
  std::erase_if(groups, [](const Group& group) { return group.members.empty(); });
}

}  // namespace relay::compiler::fusion
