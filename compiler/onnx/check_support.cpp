#include "compiler/onnx/check_support.h"

#include <set>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/unread_parts.h"
#include "runtime/wording.h"

namespace relay::compiler::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;

std::string_view advice_for_node(const GraphNode& node) {
  const std::string& domain = node.domain();
  if (domain.starts_with("com.microsoft") || domain.starts_with("com.ms.")) {
    return "only some of ONNX Runtime's own operators are known: compile the model as it was exported";
  }
  if (domain == "ai.onnx.ml")
    return "ai.onnx.ml (classical machine learning) is out of scope: use ONNX Runtime";
  if (domain.ends_with(".training")) return "training is out of scope: export the model for inference";
  if (!domain.empty())
    return "export an operator of another domain as standard operators, or as a local function";
  if (node.op().starts_with("String") || node.op() == "RegexFullMatch" || node.op() == "TfIdfVectorizer") {
    return "text is out of scope: turn it into tensors before the model";
  }
  if (node.op() == "ImageDecoder") return "decode images before the model";
  return "";
}

void check_opset(int64_t opset) {
  if (opset > kNewestOpset) {
    fail("opset {} is newer than this compiler, which knows up to {}: export the model with an older one",
         opset, kNewestOpset);
  }
}

/// `If` has no converter to find what is left unread.
void check_branching(const GraphNode& node) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
  if (node.inputs.size() > 1) fail("If '{}' is not supported with input 1", name);
  for (const auto& [attribute, value] : node.attributes) {
    if (attribute != "then_branch" && attribute != "else_branch" && !is_annotation(attribute))
      fail("If '{}' is not supported with the attribute '{}'", name, attribute);
  }
}

}  // namespace

void check_support(const Model& model) {
  check_opset(model.opset);
  std::set<std::string> missing;
  std::set<std::string_view> advice;
  std::set<OperatorId> called;
  std::vector<const Graph*> pending = {&model.graph};
  auto add_graphs = [&](const Attributes& attributes) {
    for (const auto& [name, value] : attributes) {
      if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value))
        pending.push_back(graph->get());
    }
  };
  while (!pending.empty()) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    for (const GraphNode& node : graph.nodes) {
      add_graphs(node.attributes);
      if (node.qualified_op() == "If") check_branching(node);
      if (const auto function = model.functions.find(node.id); function != model.functions.end()) {
        if (!called.insert(node.id).second) continue;
        check_opset(function->second.opset);
        add_graphs(function->second.defaults);
        pending.push_back(&function->second.body);
      } else if (node.qualified_op() != "If" && !find_converter(node.qualified_op())) {
        missing.insert(node.qualified_op());
        advice.insert(advice_for_node(node));
      } else if (&graph == &model.graph && node.domain().empty() && model.opset < 1) {
        fail("the model does not say which opset it uses");
      }
    }
  }
  if (missing.empty()) return;

  std::string message = comma_separated(missing);
  advice.erase("");
  for (const std::string_view line : advice) message += fmt::format("\n{}", line);
  fail("unsupported ONNX operator{}: {}", missing.size() == 1 ? "" : "s", message);
}

}  // namespace relay::compiler::onnx
