#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/shape/dim.h"
#include "runtime/dtype.h"

namespace relay::compiler {

/// An attribute's value: None, a bool, an integer (which may be symbolic), a float, text, or a list.
struct Attr {
  using List = std::vector<Attr>;

  Attr() = default;
  Attr(std::nullopt_t) {}
  Attr(bool flag) : value(flag) {}
  template <std::integral T>
  Attr(T integer) : value(Dim(integer)) {}
  Attr(Dim dim) : value(std::move(dim)) {}
  Attr(double number) : value(number) {}
  Attr(const char* text) : value(std::string(text)) {}
  Attr(std::string text) : value(std::move(text)) {}
  Attr(DType dtype) : value(std::string(to_string(dtype))) {}
  Attr(List list) : value(std::move(list)) {}
  template <typename T>
  Attr(const std::vector<T>& list) : value(List(list.begin(), list.end())) {}

  bool is_none() const { return value.index() == 0; }
  bool operator==(const Attr& other) const;

  std::variant<std::monostate, bool, Dim, double, std::string, List> value;
};

/// A list attribute, as in `list({1, 1})`.
inline Attr list(std::initializer_list<Attr> items) { return Attr::List(items); }

/// Named attributes, in order. A getter throws an Error that names the attribute if it has another type.
/// Integers serve as flags and numbers, and a single value as a list of one.
class Attrs {
 public:
  using Entry = std::pair<std::string, Attr>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries);

  void set(std::string_view name, Attr value);
  /// A copy with one attribute changed.
  Attrs with(std::string_view name, Attr value) const;
  const Attr* find(std::string_view name) const;
  /// Whether it is present and not None.
  bool has(std::string_view name) const;

  const Attr& get(std::string_view name) const;
  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  Dim dim(std::string_view name) const;
  double number(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  /// `fallback` stands in for None and "".
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  /// These flatten nested lists, and take None as an empty list.
  std::vector<int64_t> integers(std::string_view name) const;
  Shape dims(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  /// The position of the text in `choices`.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  const std::vector<Entry>& entries() const { return entries_; }
  bool operator==(const Attrs& other) const;

 private:
  std::vector<Entry> entries_;
};

Attrs substitute(const Attrs& attrs, const SymbolMap& replacement);
void collect_symbols(const Attrs& attrs, std::vector<Dim>& symbols);
Fingerprint fingerprint_of(const Attrs& attrs);

}  // namespace relay::compiler
