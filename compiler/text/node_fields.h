#pragma once

#include <string_view>

namespace relay::compiler::text {

/// Whether a whole number in this field of one of TVM's attribute classes, such as "DFTAttrs", is the index
/// of a metadata node. TVM writes every field as a string, so a number and an index look alike: only the
/// field's type in TVM's C++ tells them apart.
bool is_node_field(std::string_view attribute_class, std::string_view field);

}  // namespace relay::compiler::text
