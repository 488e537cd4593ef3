#pragma once

// The `#[metadata]` section: TVM's JSON graph of the objects that its text cannot spell, or the name of
// a .npz file that holds the constants.

#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "compiler/ir/attrs.h"
#include "compiler/text/lexer.h"
#include "runtime/json.h"
#include "runtime/ndarray.h"

namespace relay::compiler::text {

/// `meta[kind][index]`
struct MetaReference {
  std::string_view kind;
  int64_t index;
  Location location;
};

MetaReference parse_meta_reference(Lexer& lexer);

class Metadata {
 public:
  /// `end` is where the code ends: at the section, or at the end of a text that has none.
  explicit Metadata(const Location& end);

  NDArray constant(const MetaReference& reference);
  /// None for an object that no attribute of ours can hold, such as an expression or a device.
  Attr attribute(const MetaReference& reference);
  /// A call's whole set of attributes.
  Attrs attributes(const MetaReference& reference);

 private:
  template <typename Read>
  auto resolve(const MetaReference& reference, const Read& read);
  const JsonValue& node(int64_t index) const;
  Attr value_of(int64_t index, int depth);
  Attr read_value(const JsonValue& object, int depth);
  Dim dim_of(const JsonValue& object, std::string_view field, int depth);

  std::unique_ptr<JsonDocument> document_;
  std::unordered_map<int64_t, NDArray> tensors_;
  std::unordered_map<int64_t, Dim> dims_;
  int64_t values_read_ = 0;
  /// By their index, if the section names a file.
  std::optional<std::unordered_map<std::string, NDArray>> from_file_;
};

/// Appends a section in which `meta[relay.Constant][i]` is `constants[i]`.
void append_metadata(std::string& text, std::span<const NDArray> constants);
/// The same, with the constants in a .npz file, which this writes.
void append_metadata_file(std::string& text, std::span<const NDArray> constants, const std::string& path);

}  // namespace relay::compiler::text
