#include "vm/value_text.h"

#include <cstdio>
#include <unordered_map>

#include "runtime/adt.h"
#include "runtime/error.h"
#include "runtime/json.h"
#include "runtime/wording.h"
#include "vm/elements.h"
#include "vm/value_walk.h"

namespace relay {
namespace {

class TextWriter : public ValueVisitor {
 public:
  TextWriter(const TypeTable& types, const TextSink& sink) : sink_(sink) {
    for (const ValueType& type : types) {
      for (const ConstructorType& constructor : type.constructors)
        names_.emplace(constructor.tag, constructor.name);
    }
  }

  void write(const ObjectRef& value) {
    walk_value(value, *this);
    sink_(buffer_ + "\n");
  }

  void separate() override { add(", "); }

 protected:
  void add(std::string_view text) {
    constexpr size_t kBufferBytes = size_t{64} << 10;
    buffer_ += text;
    if (buffer_.size() >= kBufferBytes) sink_(std::exchange(buffer_, {}));
  }

  std::string_view constructor_name(const ADT& value) const {
    const auto found = names_.find(value.tag());
    if (found == names_.end()) fail("the executable is damaged: a result has a constructor of no type");
    return found->second;
  }

 private:
  const TextSink& sink_;
  std::unordered_map<uint32_t, std::string_view> names_;
  std::string buffer_;
};

/// The JSON library writes only whole documents, and recurses on them. A document would take several times a
/// tensor's memory, a long list would overflow the stack, and floats would get a double's digits. So a value
/// is streamed, and only its strings go through the library.
class JsonWriter final : public TextWriter {
 public:
  using TextWriter::TextWriter;

  void tensor(const NDArray& tensor) override {
    if (tensor.size() != 0 || tensor.rank() == 1) return add_rows(tensor, 0, 0);
    // Nested lists would lose the shape.
    add(fmt::format(R"({{"dtype": "{}", "shape": [{}], "data": []}})", to_string(tensor.dtype()),
                    comma_separated(tensor.shape())));
  }

  void function() override { fail("the result holds a function, which cannot be written as JSON"); }
  void cycle() override { fail("the result holds a reference to itself, which cannot be written as JSON"); }

  void open(const ObjectRef& container) override {
    const auto* adt = container.as<ADT>();
    if (adt == nullptr) return add(R"({"reference": )");
    if (adt->is_tuple()) return add("[");
    add(fmt::format(R"({{"constructor": {}, "fields": [)", json_quote(constructor_name(*adt))));
  }

  void close(const ObjectRef& container) override {
    const auto* adt = container.as<ADT>();
    if (adt != nullptr) add("]");
    if (adt == nullptr || !adt->is_tuple()) add("}");
  }

 private:
  /// `row` counts through the axes before `axis`.
  void add_rows(const NDArray& tensor, int axis, int64_t row) {
    if (axis == tensor.rank()) return add_element(format_element(tensor, row));
    const int64_t extent = tensor.shape()[axis];
    add("[");
    for (int64_t i = 0; i < extent; ++i) {
      if (i != 0) separate();
      add_rows(tensor, axis + 1, (row * extent) + i);
    }
    add("]");
  }

  void add_element(std::string_view text) {
    if (text == "nan") return add(R"("NaN")");
    if (text == "inf") return add(R"("Infinity")");
    add(text == "-inf" ? R"("-Infinity")" : text);
  }
};

class ReadableWriter final : public TextWriter {
 public:
  ReadableWriter(const TypeTable& types, const TextSink& sink, bool row_per_line)
      : TextWriter(types, sink), row_per_line_(row_per_line) {}

  void tensor(const NDArray& tensor) override {
    if (tensor.rank() != 0)
      add(format_tensor_type(tensor.dtype(), tensor.shape()) + (row_per_line_ ? "\n" : " "));
    if (tensor.size() == 0) return add("[]");
    shown_ = 0;
    add_rows(tensor, 0, 0);
  }

  void function() override { add("<function>"); }
  void cycle() override { add("ref(...)"); }

  void open(const ObjectRef& container) override {
    const auto* adt = container.as<ADT>();
    if (adt == nullptr) return add("ref(");
    if (!adt->is_tuple()) add(constructor_name(*adt));
    if (adt->is_tuple() || adt->size() != 0) add("(");
  }

  void close(const ObjectRef& container) override {
    const auto* adt = container.as<ADT>();
    if (adt != nullptr && adt->is_tuple()) return add(adt->size() == 1 ? ",)" : ")");
    if (adt == nullptr || adt->size() != 0) add(")");
  }

 private:
  static constexpr int64_t kShownWhole = 100;
  static constexpr int64_t kShownAtEachEnd = 3;
  static constexpr int64_t kMostShown = 250;  // For tensors with many short axes.

  void add_rows(const NDArray& tensor, int axis, int64_t row) {
    if (axis == tensor.rank()) {
      ++shown_;
      return add(format_element(tensor, row));
    }
    const int64_t extent = tensor.shape()[axis];
    const bool shorten = tensor.size() > kShownWhole && extent > 2 * kShownAtEachEnd;
    const bool new_lines = row_per_line_ && axis + 1 < tensor.rank();
    add("[");
    for (int64_t i = 0; i < extent; ++i) {
      if (i != 0) add(new_lines ? ",\n" + std::string(axis + 1, ' ') : ", ");
      if (shown_ >= kMostShown) return add("...]");
      if (shorten && i == kShownAtEachEnd) {
        add("...");
        i = extent - kShownAtEachEnd - 1;
      } else {
        add_rows(tensor, axis + 1, (row * extent) + i);
      }
    }
    add("]");
  }

  bool row_per_line_;
  int64_t shown_ = 0;
};

}  // namespace

void write_json_value(const ObjectRef& value, const TypeTable& types, const TextSink& sink) {
  JsonWriter(types, sink).write(value);
}

void write_readable_value(const ObjectRef& value, const TypeTable& types, const TextSink& sink) {
  ReadableWriter(types, sink, value.is<NDArray>()).write(value);
}

void print_labelled(std::string_view label, const ObjectRef& value, const TypeTable& types,
                    const TextSink& sink) {
  std::string line = std::string(label) + (label.empty() ? "" : ": ");
  const TextSink append = [&](std::string_view text) { line += text; };
  ReadableWriter(types, append, false).write(value);
  if (sink) return sink(line);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace relay
