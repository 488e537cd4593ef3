#pragma once

// Values as text. Neither form recurses on the value.

#include <functional>
#include <string_view>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

/// Receives text a piece at a time.
using TextSink = std::function<void(std::string_view)>;

/// JSON that parse_json_value() reads back exactly, and a newline. Throws Error for a function or a cycle.
void write_json_value(const ObjectRef& value, const TypeTable& types, const TextSink& sink);

/// Text for a person, with large tensors shortened, and a newline: "(1, Cons(2.5, Nil))". A tensor on its own
/// has a line for its type and one for each row.
void write_readable_value(const ObjectRef& value, const TypeTable& types, const TextSink& sink);

/// Writes the line of a program's `print` to `sink`, or if that is empty, to stderr.
void print_labelled(std::string_view label, const ObjectRef& value, const TypeTable& types,
                    const TextSink& sink);

}  // namespace relay
