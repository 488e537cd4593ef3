#pragma once

// An ONNX model as plain data, so that only the reader needs protobuf.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include "runtime/ndarray.h"

namespace relay::compiler::onnx {

/// The name of a TensorProto.DataType, in lower case.
std::string element_name(int64_t element);
/// None if we have no such element type.
std::optional<DType> find_dtype(int64_t element);
/// Throws an Error with advice if we have no such element type.
DType dtype_of(int64_t element);

/// A tensor of 2-bit or 4-bit integers, whose rows are packed as ir/packed_levels.h says. A scalar is one
/// row.
struct PackedIntegers {
  int bits = 0;
  /// int8 or uint8.
  DType dtype = DType::UInt8;
  std::vector<int64_t> shape;

  int64_t row_length() const { return shape.empty() ? 1 : shape.back(); }
  /// From one integer in each byte, and back.
  NDArray pack(const NDArray& integers) const;
  NDArray unpack(const NDArray& rows) const;
};

struct StoredTensor {
  /// Null for the element types that we lack, unless it is `packed`.
  NDArray value;
  int element = 0;
  std::optional<PackedIntegers> packed;
};

struct DeclaredType {
  enum class Kind : uint8_t { Other, Tensor, Sequence, Optional };
  /// Unknown if it has neither a length nor a name.
  struct Axis {
    int64_t length = -1;
    std::string name;
  };

  Kind kind = Kind::Other;
  int element = 0;
  std::optional<std::vector<Axis>> shape;
  /// Of a sequence or an optional.
  std::shared_ptr<const DeclaredType> content;

  const DeclaredType& innermost() const { return content ? content->innermost() : *this; }
};

struct Declaration {
  std::string name;
  DeclaredType type;
};

struct Graph;

/// Inside a function, stands for one of its caller's attributes.
struct AttributeReference {
  std::string name;
};

using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, StoredTensor, DeclaredType,
                               std::shared_ptr<const Graph>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// A domain (empty for the standard one), a name and an overload.
using OperatorId = std::tuple<std::string, std::string, std::string>;

struct GraphNode {
  std::string name;
  OperatorId id;
  /// An empty name is an input or output left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;

  const std::string& domain() const { return std::get<0>(id); }
  const std::string& op() const { return std::get<1>(id); }
  std::string qualified_op() const { return domain().empty() ? op() : domain() + "." + op(); }
};

struct Graph {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<std::pair<std::string, StoredTensor>> initializers;
  std::vector<GraphNode> nodes;

  /// The names that it, or a graph inside it, takes from outside.
  std::vector<std::string> captures;
  /// The last node that needs each name; for the graph's outputs, the number of nodes.
  std::unordered_map<std::string, size_t> last_use;
};

/// Puts each node after those that it needs, and fills `captures` and `last_use`.
void order_nodes(Graph& graph);

struct LocalFunction {
  Graph body;
  Attributes defaults;
  /// Of the standard domain, or 0 for the model's.
  int64_t opset = 0;
};

/// What a model says of itself.
struct Description {
  std::string producer;
  std::string domain;
  std::string doc;
  std::string graph_name;
  std::string graph_doc;
  std::optional<int64_t> version;
  std::vector<std::pair<std::string, std::string>> properties;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  /// The inputs whose initializers are only defaults.
  std::vector<Declaration> overridable;
  /// The inputs whose ranks the import waits for.
  std::vector<std::string> unranked;
};

struct Model {
  Graph graph;
  /// Of the standard domain, or 0 if the model imports none.
  int64_t opset = 0;
  std::map<OperatorId, LocalFunction> functions;
  Description description;
};

class ExternalData;
struct Overrides;

/// The model holds the only copy of its weights, and nothing of `bytes`.
Model read_model(std::string_view bytes, ExternalData& external_data, const Overrides& overrides);

}  // namespace relay::compiler::onnx
