#include "compiler/text/metadata.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "compiler/support/limits.h"
#include "compiler/text/literal.h"
#include "compiler/text/node_fields.h"
#include "runtime/tensor_file.h"

namespace relay::compiler::text {
namespace {

constexpr std::string_view kHeading = "#[metadata]";
constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Arrays may share nodes, so a short section could otherwise stand for a vast attribute.
constexpr int64_t kMaxAttributeValues = 1 << 20;

std::string decode_base64(std::string_view text) {
  std::array<int8_t, 256> values;
  values.fill(-1);
  for (size_t i = 0; i < kBase64.size(); ++i) values[kBase64[i]] = static_cast<int8_t>(i);
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  uint32_t window = 0;
  int bits = 0;
  for (const char c : text.substr(0, text.find('='))) {
    const int value = values[static_cast<uint8_t>(c)];
    if (value < 0) fail("its data is not base64");
    window = window << 6 | value;
    bits += 6;
    if (bits >= 8) bytes += static_cast<char>(window >> (bits -= 8));
  }
  return bytes;
}

void append_base64(std::string& text, std::string_view bytes) {
  uint32_t window = 0;
  int bits = 0;
  for (const char c : bytes) {
    window = window << 8 | static_cast<uint8_t>(c);
    for (bits += 8; bits >= 6;) text += kBase64[window >> (bits -= 6) & 63];
  }
  if (bits > 0) text += kBase64[window << (6 - bits) & 63];
  text.append((3 - bytes.size() % 3) % 3, '=');
}

/// The inverse of read_tensor_record.
std::string tensor_record(const NDArray& tensor) {
  std::string record;
  const auto put = [&](auto value) { record.append(reinterpret_cast<const char*>(&value), sizeof value); };
  put(uint64_t{0xDD5E40F096B4A13F});
  put(uint64_t{0});
  put(DLDevice{kDLCPU, 0});
  put(int32_t{tensor.rank()});
  put(tensor.dtype() == DType::Bool ? DLDataType{kDLUInt, 1, 1} : to_dlpack(tensor.dtype()));
  for (const int64_t length : tensor.shape()) put(length);
  put(uint64_t{tensor.bytes()});
  if (tensor.bytes() > 0) record.append(tensor.data_as<char>(), tensor.bytes());
  return record;
}

template <typename T>
std::optional<T> to_number(std::string_view text) {
  T value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

template <typename T>
T number_in(const JsonValue& value) {
  const std::optional<T> number = to_number<T>(value.string());
  if (!number) fail("{} is not the number expected", value.describe());
  return *number;
}

const JsonValue& field_of(const JsonValue& object, std::string_view name) {
  return object.at("attrs").at(name);
}

const JsonValue& item_of(const JsonValue& list, int64_t index, std::string_view what) {
  if (index < 0 || index >= std::ssize(list.list())) fail("there is no {} {}", what, index);
  return list.list()[index];
}

std::optional<Dim> arithmetic(std::string_view kind, const std::function<Dim(std::string_view)>& operand) {
  using Operation = Dim (*)(const Dim&, const Dim&);
  const std::pair<std::string_view, Operation> operations[] = {{"tir.Add", operator+ },
                                                                {"tir.Sub", operator- },
                                                                 {"tir.Mul", operator* },
                                                                  {"tir.Div", floor_div},
                                                                  {"tir.FloorDiv", floor_div},
                                                                  {"tir.Mod", floor_mod},
                                                                  {"tir.FloorMod", floor_mod},
                                                                  {"tir.Min", min},
                                                                  {"tir.Max", max}};
  if (kind == "tir.Cast") return operand("value");
  for (const auto& [name, operation] : operations) {
    if (name != kind) continue;
    const Dim a = operand("a");
    const Dim b = operand("b");
    return a.is_any() || b.is_any() ? Dim::any() : operation(a, b);
  }
  return std::nullopt;
}

}  // namespace

MetaReference parse_meta_reference(Lexer& lexer) {
  MetaReference reference{.location = lexer.location()};
  lexer.expect("meta");
  lexer.expect("[");
  reference.kind = lexer.expect(Token::Kind::Identifier, "a kind, such as relay.Constant").text;
  lexer.expect("]");
  lexer.expect("[");
  reference.index = parse_integer(lexer);
  reference.location.length = lexer.peek().offset + 1 - reference.location.offset;
  lexer.expect("]");
  return reference;
}

Metadata::Metadata(const Location& end) {
  const std::string_view section = std::string_view(end.source->text).substr(end.offset);
  if (section.empty()) return;
  const std::string_view json = section.substr(kHeading.size());
  if (json.find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  try {
    document_ = std::make_unique<JsonDocument>(json);
  } catch (const Error& error) {
    fail_at(end, "the metadata is damaged or cut short\ncounting lines from here: {}", error.what());
  }
  if (const auto* file = document_->root().get_if<std::string_view>()) {
    from_file_.emplace();
    for (NamedTensor& named :
         at_place(end, [&] { return read_tensors(beside(*end.source, std::string(*file))); }))
      from_file_->emplace(named.name, std::move(named.tensor));
  }
}

template <typename Read>
auto Metadata::resolve(const MetaReference& reference, const Read& read) {
  if (!document_) {
    fail_at(reference.location,
            "this refers to metadata, but the text has no #[metadata] section\n"
            "list it with relayc's -o or --with-weights, or with TVM's module.astext(show_meta_data=True)");
  }
  try {
    const JsonValue& root = node(document_->root().at("root").integer());
    const std::span<const JsonValue> keys = root.at("keys").list();
    const auto key = std::ranges::find(keys, reference.kind, &JsonValue::string);
    if (key == keys.end()) fail("it holds no {}", reference.kind);
    const JsonValue& array = node(item_of(root.at("data"), key - keys.begin(), "entry").integer());
    values_read_ = 0;
    return read(item_of(array.at("data"), reference.index, reference.kind).integer());
  } catch (const Error& error) {
    fail_at(reference.location, "cannot read this from the metadata: {}", error.what());
  }
}

const JsonValue& Metadata::node(int64_t index) const {
  return item_of(document_->root().at("nodes"), index, "node");
}

NDArray Metadata::constant(const MetaReference& reference) {
  if (reference.kind != "relay.Constant") {
    fail_at(reference.location, "only a relay.Constant from the metadata can stand as a value");
  }
  if (from_file_) {
    const auto found = from_file_->find(std::to_string(reference.index));
    if (found == from_file_->end())
      fail_at(reference.location, "the file of weights has no tensor {}", reference.index);
    return found->second;
  }
  return resolve(reference, [&](int64_t index) {
    const auto data = number_in<int64_t>(field_of(node(index), "data"));
    NDArray& tensor = tensors_[data];
    if (!tensor) {
      const std::string record =
          decode_base64(item_of(document_->root().at("b64ndarrays"), data, "tensor").string());
      std::string_view bytes = record;
      tensor = read_tensor_record(bytes);
    }
    return tensor;
  });
}

Attr Metadata::attribute(const MetaReference& reference) {
  return resolve(reference, [&](int64_t index) { return value_of(index, 0); });
}

Attrs Metadata::attributes(const MetaReference& reference) {
  const std::string_view kind = reference.kind.substr(reference.kind.rfind('.') + 1);
  return resolve(reference, [&](int64_t index) {
    Attrs attrs;
    const JsonValue* fields = node(index).find("attrs");
    if (!fields) return attrs;
    for (const auto& [name, value] : fields->members()) {
      if (const auto integer = to_number<int64_t>(value.string())) {
        attrs.set(name, is_node_field(kind, name) ? value_of(*integer, 0) : Attr(*integer));
      } else if (const auto number = to_number<double>(value.string())) {
        attrs.set(name, *number);
      } else {
        attrs.set(name, std::string(value.string()));
      }
    }
    return attrs;
  });
}

Attr Metadata::value_of(int64_t index, int depth) {
  if (depth > kMaxNesting || ++values_read_ > kMaxAttributeValues)
    fail("it is too large, or contains itself");
  if (const auto known = dims_.find(index); known != dims_.end()) return known->second;
  Attr value = read_value(node(index), depth + 1);
  if (const Dim* dim = std::get_if<Dim>(&value.value)) {
    if (dim->is_intricate()) fail("a size in it has too many parts");
    // A variable must be the same symbol each time.
    dims_.emplace(index, *dim);
  }
  return value;
}

Attr Metadata::read_value(const JsonValue& object, int depth) {
  const std::string_view kind = object.at("type_key").string();
  if (kind == "IntImm") return number_in<int64_t>(field_of(object, "value"));
  if (kind == "FloatImm") return number_in<double>(field_of(object, "value"));
  if (kind == "runtime.BoxInt") return number_in<int64_t>(object.at("repr_str"));
  if (kind == "runtime.BoxFloat") return number_in<double>(object.at("repr_str"));
  if (kind == "runtime.BoxBool") return object.at("repr_str").string() == "true";
  if (kind == "runtime.String") {
    if (const JsonValue* encoded = object.find("repr_b64")) return decode_base64(encoded->string());
    const JsonValue* plain = object.find("repr_str");
    return std::string(plain ? plain->string() : "");
  }
  if (kind == "Array") {
    Attr::List items;
    if (const JsonValue* data = object.find("data")) {
      for (const JsonValue& item : data->list()) items.push_back(value_of(item.integer(), depth));
    }
    return items;
  }
  if (kind == "tir.Var" || kind == "tir.SizeVar") {
    const Attr name = value_of(number_in<int64_t>(field_of(object, "name")), depth);
    const auto* text = std::get_if<std::string>(&name.value);
    return Dim::size(text ? *text : "");
  }
  if (!kind.starts_with("tir.")) return {};
  return arithmetic(kind, [&](std::string_view field) { return dim_of(object, field, depth); })
      .value_or(Dim::any());
}

Dim Metadata::dim_of(const JsonValue& object, std::string_view field, int depth) {
  const Attr value = value_of(number_in<int64_t>(field_of(object, field)), depth);
  const Dim* dim = std::get_if<Dim>(&value.value);
  return dim ? *dim : Dim::any();
}

void append_metadata_file(std::string& text, std::span<const NDArray> constants, const std::string& path) {
  std::vector<NamedTensor> named;
  for (const NDArray& constant : constants) named.push_back({std::to_string(named.size()), constant});
  write_npz(path, named);
  text.append(kHeading).append(" ").append(json_quote(path.substr(path.rfind('/') + 1))).append("\n");
}

void append_metadata(std::string& text, std::span<const NDArray> constants) {
  constexpr size_t kArrayNode = 2;
  using Json = nlohmann::ordered_json;
  Json nodes = Json::array({{{"type_key", ""}},
                            {{"type_key", "Map"}, {"keys", {"relay.Constant"}}, {"data", {kArrayNode}}},
                            {{"type_key", "Array"}, {"data", Json::array()}}});
  Json tensors = Json::array();
  for (size_t i = 0; i < constants.size(); ++i) {
    nodes[kArrayNode]["data"].push_back(nodes.size());
    nodes.push_back({{"type_key", "relay.Constant"}, {"attrs", {{"data", std::to_string(i)}}}});
    std::string encoded;
    append_base64(encoded, tensor_record(constants[i]));
    tensors.push_back(std::move(encoded));
  }
  // The document is freed before its text is copied, since each is as large as the weights.
  const std::string section =
      Json({{"root", 1}, {"nodes", std::move(nodes)}, {"b64ndarrays", std::move(tensors)}}).dump(2);
  text.reserve(text.size() + kHeading.size() + section.size() + 2);
  text.append(kHeading).append("\n").append(section).append("\n");
}

}  // namespace relay::compiler::text
