// The one file that includes protobuf. It takes its messages as mutable, to move the weights out of them.

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <set>

#include "compiler/ir/packed_levels.h"
#include "compiler/onnx/external_data.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/overrides.h"
#include "compiler/support/limits.h"
#include "runtime/error.h"

namespace relay::compiler::onnx {
namespace {

namespace proto = ::onnx;
namespace protobuf = google::protobuf;

// Fields that are newer than the ONNX library, and so arrive as unknown ones.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

/// Up to this version of the format, any other field that the library lacks is a note, or says how to spread
/// the model over devices.
constexpr int64_t kNewestIrVersion = 14;

/// Before this version, every initializer had to be listed as an input, and none could be fed.
constexpr int64_t kFirstIrVersionWithDefaults = 4;

constexpr int kMessagesPerSubgraph = 3;
constexpr int64_t kMaxSparseElements = int64_t{1} << 31;

std::vector<std::string> unknown_fields(const protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      found.push_back(field.length_delimited());
    }
  }
  return found;
}

std::string standard_as_empty(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

OperatorId operator_id(const std::string& domain, const std::string& name,
                       const std::vector<std::string>& overloads) {
  return {standard_as_empty(domain), name, overloads.empty() ? "" : overloads.back()};
}

int64_t standard_opset(const protobuf::RepeatedPtrField<proto::OperatorSetIdProto>& imports) {
  int64_t version = 0;
  for (const auto& entry : imports) {
    if (standard_as_empty(entry.domain()).empty()) version = std::max(version, entry.version());
  }
  return version;
}

DeclaredType read_type(const proto::TypeProto& message) {
  DeclaredType type;
  if (message.has_sequence_type()) {
    type.kind = DeclaredType::Kind::Sequence;
    type.content = std::make_shared<DeclaredType>(read_type(message.sequence_type().elem_type()));
  } else if (message.has_optional_type()) {
    type.kind = DeclaredType::Kind::Optional;
    type.content = std::make_shared<DeclaredType>(read_type(message.optional_type().elem_type()));
  } else if (message.has_tensor_type()) {
    type.kind = DeclaredType::Kind::Tensor;
    type.element = message.tensor_type().elem_type();
    if (message.tensor_type().has_shape()) type.shape.emplace();
    for (const auto& axis : message.tensor_type().shape().dim()) {
      type.shape->push_back({axis.has_dim_value() ? axis.dim_value() : -1, axis.dim_param()});
    }
  }
  return type;
}

/// Keeps the low bytes of each number, as a narrow type's place in a wider field asks.
template <typename Field>
NDArray from_field(const Field& field, DType dtype, std::span<const int64_t> shape) {
  if (field.size() != element_count(shape)) {
    fail("it has {} values, but its shape {} needs {}", field.size(), format_shape(shape),
         element_count(shape));
  }
  NDArray tensor = NDArray::empty(dtype, shape);
  const size_t width = size_of(dtype);
  for (int i = 0; i < field.size(); ++i) {
    std::memcpy(tensor.data_as<std::byte>() + i * width, field.data() + i, width);
  }
  return tensor;
}

NDArray from_typed_field(const proto::TensorProto& message, DType dtype, std::span<const int64_t> shape) {
  switch (dtype) {
    case DType::Float32: return from_field(message.float_data(), dtype, shape);
    case DType::Float64: return from_field(message.double_data(), dtype, shape);
    case DType::Int64: return from_field(message.int64_data(), dtype, shape);
    case DType::UInt32:
    case DType::UInt64: return from_field(message.uint64_data(), dtype, shape);
    default: return from_field(message.int32_data(), dtype, shape);
  }
}

NDArray view_or_copy(Ref<Storage> storage, size_t offset, DType dtype, std::span<const int64_t> shape) {
  const std::byte* data = storage->data() + offset;
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) return NDArray::copy_of(dtype, shape, data);
  return NDArray::view(std::move(storage), offset, dtype, shape);
}

NDArray canonical_bools(const NDArray& bytes) {
  NDArray bools = NDArray::empty(DType::Bool, bytes.shape());
  std::transform(bytes.data_as<uint8_t>(), bytes.data_as<uint8_t>() + bytes.size(), bools.data_as<uint8_t>(),
                 [](uint8_t byte) { return byte != 0; });
  return bools;
}

/// ONNX packs a whole tensor as one row, so its rows need not start on a byte.
NDArray cut_into_rows(const NDArray& stream, const PackedIntegers& packed) {
  const int64_t per_byte = 8 / packed.bits;
  if (packed.row_length() % per_byte != 0)
    return packed.pack(unpack_levels(stream, packed.bits, packed.dtype, element_count(packed.shape)));
  std::vector<int64_t> shape = packed.shape;
  shape.back() /= per_byte;
  return stream.reshaped(shape);
}

std::vector<int64_t> read_shape(const protobuf::RepeatedField<int64_t>& dims) {
  if (dims.size() > kMaxRank) fail("it has {} axes, and the limit is {}", dims.size(), kMaxRank);
  return {dims.begin(), dims.end()};
}

void override_length(proto::TensorShapeProto::Dimension& axis, const std::string& input,
                     const Overrides& overrides) {
  std::string denotation = axis.denotation();
  for (char& letter : denotation)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto fix = [&](const std::map<std::string, int64_t>& lengths, const std::string& key) {
    const auto given = lengths.find(key);
    if (key.empty() || given == lengths.end()) return;
    if (axis.has_dim_value() && axis.dim_value() >= 0 && axis.dim_value() != given->second) {
      fail("the axis '{}' of the input '{}' is given the length {}, but it already has {}", key, input,
           given->second, axis.dim_value());
    }
    axis.set_dim_value(given->second);
  };
  const std::string name = axis.dim_param();
  fix(overrides.lengths_by_denotation, denotation);
  fix(overrides.lengths_by_name, name);
}

void override_lengths(proto::GraphProto& graph, const Overrides& overrides) {
  for (auto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    for (auto& axis : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
      override_length(axis, input.name(), overrides);
  }
}

Description describe_model(const proto::ModelProto& message, const Graph& graph) {
  Description description{.producer = message.producer_name(),
                          .domain = message.domain(),
                          .doc = message.doc_string(),
                          .graph_name = message.graph().name(),
                          .graph_doc = message.graph().doc_string(),
                          .outputs = graph.outputs};
  if (message.has_model_version()) description.version = message.model_version();
  for (const auto& entry : message.metadata_props())
    description.properties.emplace_back(entry.key(), entry.value());
  std::set<std::string_view> initialized;
  for (const auto& [name, tensor] : graph.initializers) initialized.insert(name);
  for (const Declaration& input : graph.inputs) {
    if (!initialized.contains(input.name)) {
      description.inputs.push_back(input);
    } else if (message.ir_version() >= kFirstIrVersionWithDefaults) {
      description.overridable.push_back(input);
    }
  }
  return description;
}

class Reader {
 public:
  Reader(ExternalData& external_data, int64_t ir_version)
      : external_data_(external_data), ir_version_(ir_version) {}

  Graph graph(proto::GraphProto& message, const Overrides& overrides = {}) {
    refuse_new_fields(message, "a graph", {16});
    Graph graph;
    for (const auto& input : message.input()) graph.inputs.push_back({input.name(), read_type(input.type())});
    for (const auto& output : message.output()) {
      graph.outputs.push_back({output.name(), read_type(output.type())});
    }
    const auto initialize = [&](const proto::TensorProto& values, const auto& dims, const auto& read) {
      if (overrides.fed_inputs.contains(values.name())) return;
      const auto given = overrides.initializers.find(values.name());
      graph.initializers.emplace_back(values.name(),
                                      given == overrides.initializers.end()
                                          ? read()
                                          : replacement(values, read_shape(dims), given->second));
    };
    for (auto& dense : *message.mutable_initializer())
      initialize(dense, dense.dims(), [&] { return tensor(dense); });
    for (auto& sparse : *message.mutable_sparse_initializer())
      initialize(sparse.values(), sparse.dims(), [&] { return sparse_tensor(sparse); });
    for (auto& entry : *message.mutable_node()) graph.nodes.push_back(node(entry));
    order_nodes(graph);
    return graph;
  }

  LocalFunction function(proto::FunctionProto& message) {
    refuse_new_fields(message, "a function", {kFunctionDefaultsField, 12, kFunctionOverloadField, 14});
    LocalFunction function{.opset = standard_opset(message.opset_import())};
    for (const std::string& name : message.input()) function.body.inputs.push_back({name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({name});
    for (auto& entry : *message.mutable_node()) function.body.nodes.push_back(node(entry));
    order_nodes(function.body);
    for (const std::string& bytes : unknown_fields(message.unknown_fields(), kFunctionDefaultsField)) {
      proto::AttributeProto entry;
      if (!entry.ParseFromString(bytes)) fail("function '{}' has a damaged attribute", message.name());
      function.defaults[entry.name()] = attribute(entry);
    }
    return function;
  }

 private:
  static StoredTensor replacement(const proto::TensorProto& stored, std::span<const int64_t> shape,
                                  const NDArray& given) {
    if (find_dtype(stored.data_type()) != given.dtype() || !std::ranges::equal(shape, given.shape())) {
      fail("the initializer '{}' is {} of shape {}, but is given as {}", stored.name(),
           element_name(stored.data_type()), format_shape(shape),
           format_tensor_type(given.dtype(), given.shape()));
    }
    return {given.dtype() == DType::Bool ? canonical_bools(given) : given, stored.data_type()};
  }

  /// A newer format may give a field a meaning. `known` are the unknown fields of kNewestIrVersion.
  template <typename Proto>
  void refuse_new_fields(const Proto& message, std::string_view what,
                         std::initializer_list<int> known) const {
    if (ir_version_ <= kNewestIrVersion) return;
    for (int i = 0; i < message.unknown_fields().field_count(); ++i) {
      const int number = message.unknown_fields().field(i).number();
      if (std::ranges::count(known, number) != 0) continue;
      fail("{} has field {} of IR version {}, and this compiler knows up to version {}", what, number,
           ir_version_, kNewestIrVersion);
    }
  }

  GraphNode node(proto::NodeProto& message) {
    refuse_new_fields(message, "a node", {kNodeOverloadField, 9, 10});
    GraphNode node{message.name(),
                   operator_id(message.domain(), message.op_type(),
                               unknown_fields(message.unknown_fields(), kNodeOverloadField)),
                   {message.input().begin(), message.input().end()},
                   {message.output().begin(), message.output().end()}};
    for (auto& entry : *message.mutable_attribute()) {
      if (entry.has_t() && entry.t().name().empty() && !node.outputs.empty()) {
        entry.mutable_t()->set_name(node.outputs.front());
      }
      if (!node.attributes.emplace(entry.name(), attribute(entry)).second)
        fail("a {} node has the attribute '{}' twice", node.op(), entry.name());
    }
    return node;
  }

  Attribute attribute(proto::AttributeProto& message) {
    using Kind = proto::AttributeProto;
    refuse_new_fields(message, "an attribute", {});
    if (!message.ref_attr_name().empty()) return AttributeReference{message.ref_attr_name()};
    switch (message.type()) {
      case Kind::INT: return int64_t{message.i()};
      case Kind::FLOAT: return double{message.f()};
      case Kind::STRING: return message.s();
      case Kind::INTS: return std::vector<int64_t>(message.ints().begin(), message.ints().end());
      case Kind::FLOATS: return std::vector<double>(message.floats().begin(), message.floats().end());
      case Kind::STRINGS: return std::vector<std::string>(message.strings().begin(), message.strings().end());
      case Kind::TENSOR: return tensor(*message.mutable_t());
      case Kind::SPARSE_TENSOR: return sparse_tensor(*message.mutable_sparse_tensor());
      case Kind::TYPE_PROTO: return read_type(message.tp());
      case Kind::GRAPH: return std::make_shared<const Graph>(graph(*message.mutable_g()));
      default: return {};
    }
  }

  StoredTensor tensor(proto::TensorProto& message) try {
    refuse_new_fields(message, "it", {16});
    const std::vector<int64_t> shape = read_shape(message.dims());
    const int element = message.data_type();
    if (const auto dtype = find_dtype(element)) {
      const NDArray value = elements(message, *dtype, shape);
      return {*dtype == DType::Bool ? canonical_bools(value) : value, element};
    }
    const std::string name = element_name(element);
    if (!name.ends_with("int4") && !name.ends_with("int2")) return {nullptr, element};
    const int bits = name.back() - '0';
    const int64_t per_byte = 8 / bits;
    const int64_t bytes = (element_count(shape) + per_byte - 1) / per_byte;
    const PackedIntegers packed = {bits, name.front() == 'u' ? DType::UInt8 : DType::Int8, shape};
    return {cut_into_rows(elements(message, DType::UInt8, {&bytes, 1}), packed), element, packed};
  } catch (const Error& error) {
    fail("cannot read tensor '{}': {}", message.name(), error.what());
  }

  NDArray elements(proto::TensorProto& message, DType dtype, std::span<const int64_t> shape) {
    const size_t bytes = element_count(shape) * size_of(dtype);
    if (bytes == 0) return NDArray::empty(dtype, shape);
    if (message.data_location() == proto::TensorProto::EXTERNAL) {
      std::map<std::string, std::string> entries;
      for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
      auto [file, offset] = external_data_.find(entries, bytes);
      return view_or_copy(std::move(file), offset, dtype, shape);
    }
    if (!message.has_raw_data()) {
      NDArray value = from_typed_field(message, dtype, shape);
      protobuf::RepeatedField<float>().Swap(message.mutable_float_data());
      return value;
    }
    if (message.raw_data().size() != bytes) {
      fail("it has {} bytes, but {} needs {}", message.raw_data().size(), format_tensor_type(dtype, shape),
           bytes);
    }
    std::string* raw = message.release_raw_data();
    const auto release = [](void* text) { delete static_cast<std::string*>(text); };
    return view_or_copy(Storage::foreign(raw->data(), bytes, release, raw), 0, dtype, shape);
  }

  StoredTensor sparse_tensor(proto::SparseTensorProto& message) {
    auto [values, element, packed] = tensor(*message.mutable_values());
    if (!values) return {nullptr, element};
    if (packed) values = packed->unpack(values);
    const NDArray indices = tensor(*message.mutable_indices()).value;
    const std::vector<int64_t> shape = read_shape(message.dims());
    const int64_t size = element_count(shape);
    // Each value has either a flat offset or an index per axis.
    const std::vector<int64_t> extents = indices && indices.rank() == 2 ? shape : std::vector{size};
    if (!indices || indices.dtype() != DType::Int64 ||
        indices.size() != values.size() * std::ssize(extents) || size > kMaxSparseElements) {
      fail("sparse tensor '{}' is malformed or too large", message.values().name());
    }
    NDArray dense = NDArray::zeros(values.dtype(), shape);
    const size_t width = size_of(values.dtype());
    const int64_t* index = indices.data_as<int64_t>();
    for (int64_t i = 0; i < values.size(); ++i) {
      int64_t offset = 0;
      for (const int64_t extent : extents) {
        if (*index < 0 || *index >= extent) {
          fail("sparse tensor '{}' has an index out of range", message.values().name());
        }
        offset = offset * extent + *index++;
      }
      std::memcpy(dense.data_as<std::byte>() + offset * width, values.data_as<std::byte>() + i * width,
                  width);
    }
    if (!packed) return {dense, element};
    packed->shape = shape;
    return {packed->pack(dense), element, packed};
  }

  ExternalData& external_data_;
  int64_t ir_version_;
};

}  // namespace

Model read_model(std::string_view bytes, ExternalData& external_data, const Overrides& overrides) {
  if (bytes.size() > INT_MAX) fail("an ONNX file cannot exceed 2 GB; save its weights as external data");
  protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                        static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMessagesPerSubgraph * kMaxNesting);
  proto::ModelProto message;
  if (!message.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage() || !message.has_graph()) {
    fail("this is not an ONNX model, or it is truncated, or its graphs nest over {} deep", kMaxNesting);
  }

  Reader reader(external_data, message.ir_version());
  override_lengths(*message.mutable_graph(), overrides);
  Model model{reader.graph(*message.mutable_graph(), overrides), standard_opset(message.opset_import())};
  model.description = describe_model(message, model.graph);
  for (auto& function : *message.mutable_functions()) {
    const OperatorId id = operator_id(function.domain(), function.name(),
                                      unknown_fields(function.unknown_fields(), kFunctionOverloadField));
    if (!model.functions.emplace(id, reader.function(function)).second) {
      fail("function '{}' is defined twice", function.name());
    }
  }
  return model;
}

}  // namespace relay::compiler::onnx
