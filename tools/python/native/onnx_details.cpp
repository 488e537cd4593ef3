#include "tools/python/native/onnx_details.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>

namespace relay::python {
namespace {

using compiler::onnx::Declaration;
using compiler::onnx::DeclaredType;

std::map<std::string, NDArray> copies_of(nb::handle tensors) {
  std::map<std::string, NDArray> copies;
  for (const auto [name, tensor] : nb::cast<nb::dict>(tensors))
    copies.emplace(nb::cast<std::string>(name), NDArray(nb::cast<ObjectRef>(tensor)).clone());
  return copies;
}

nb::object describe_axis(const DeclaredType::Axis& axis) {
  if (axis.length >= 0) return nb::int_(axis.length);
  return axis.name.empty() ? nb::none() : text(axis.name);
}

nb::tuple describe_declaration(const Declaration& declaration) {
  const DeclaredType& type = declaration.type;
  nb::object shape = nb::none();
  if (type.shape) shape = list_of(*type.shape, describe_axis);
  nb::list containers;
  for (const DeclaredType* outer = &type; outer->content; outer = outer->content.get())
    containers.append(outer->kind == DeclaredType::Kind::Sequence ? "seq" : "optional");
  return nb::make_tuple(text(declaration.name), text(compiler::onnx::element_name(type.innermost().element)),
                        shape, containers);
}

}  // namespace

compiler::onnx::Overrides to_overrides(const nb::dict& fields) {
  using Lengths = std::map<std::string, int64_t>;
  return {.lengths_by_name = nb::cast<Lengths>(fields["lengths_by_name"]),
          .lengths_by_denotation = nb::cast<Lengths>(fields["lengths_by_denotation"]),
          .initializers = copies_of(fields["initializers"]),
          .fed_inputs = nb::cast<std::set<std::string>>(fields["fed_inputs"]),
          .data_files = copies_of(fields["data_files"]),
          .data_folder = from_bytes(nb::cast<nb::bytes>(fields["data_folder"])),
          .ranks = nb::cast<std::map<std::string, size_t>>(fields["ranks"]),
          .waits_for_ranks = nb::cast<bool>(fields["waits_for_ranks"])};
}

nb::dict describe(const compiler::onnx::Description& description) {
  const nb::dict properties;
  for (const auto& [key, value] : description.properties) properties[text(key)] = text(value);
  const nb::dict metadata;
  metadata["producer_name"] = text(description.producer);
  metadata["domain"] = text(description.domain);
  metadata["description"] = text(description.doc);
  metadata["graph_name"] = text(description.graph_name);
  metadata["graph_description"] = text(description.graph_doc);
  metadata["custom_metadata_map"] = properties;
  if (description.version) metadata["version"] = *description.version;
  nb::dict fields;
  fields["metadata"] = metadata;
  fields["inputs"] = list_of(description.inputs, describe_declaration);
  fields["outputs"] = list_of(description.outputs, describe_declaration);
  fields["overridable"] = list_of(description.overridable, describe_declaration);
  fields["unranked"] = list_of(description.unranked, text);
  return fields;
}

}  // namespace relay::python
