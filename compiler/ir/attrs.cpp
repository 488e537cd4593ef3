#include "compiler/ir/attrs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/support/overloaded.h"
#include "runtime/error.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

[[noreturn]] void wrong_type(std::string_view name, std::string_view wanted) {
  fail("the attribute {} must be {}", name, wanted);
}

Dim to_dim(const Attr& attr, std::string_view name) {
  if (const auto* dim = std::get_if<Dim>(&attr.value)) {
    if (dim->is_any()) wrong_type(name, "a number or a named size, not ?");
    return *dim;
  }
  if (const auto* flag = std::get_if<bool>(&attr.value)) return *flag;
  const auto* number = std::get_if<double>(&attr.value);
  if (number == nullptr || std::trunc(*number) != *number || std::abs(*number) >= 0x1p63)
    wrong_type(name, "an integer");
  return static_cast<int64_t>(*number);
}

int64_t to_integer(const Attr& attr, std::string_view name) {
  const Dim dim = to_dim(attr, name);
  if (!dim.is_constant()) wrong_type(name, "known at compile time");
  return dim.constant_term();
}

double to_number(const Attr& attr, std::string_view name) {
  if (const auto* number = std::get_if<double>(&attr.value)) return *number;
  if (!std::holds_alternative<Dim>(attr.value)) wrong_type(name, "a number");
  return static_cast<double>(to_integer(attr, name));
}

void for_each_leaf(const Attr& attr, const std::function<void(const Attr&)>& visit) {
  if (const auto* items = std::get_if<Attr::List>(&attr.value)) {
    for (const Attr& item : *items) for_each_leaf(item, visit);
  } else {
    visit(attr);
  }
}

template <typename T>
std::vector<T> flatten(const Attr& attr, std::string_view name, T (*read)(const Attr&, std::string_view)) {
  std::vector<T> values;
  if (!attr.is_none()) for_each_leaf(attr, [&](const Attr& leaf) { values.push_back(read(leaf, name)); });
  return values;
}

Attr substitute_in(Attr attr, const SymbolMap& replacement) {
  if (auto* dim = std::get_if<Dim>(&attr.value)) *dim = substitute(*dim, replacement);
  if (auto* items = std::get_if<Attr::List>(&attr.value)) {
    // Together, so that what they have in common is done once.
    Shape dims;
    for (const Attr& item : *items) {
      if (const auto* dim = std::get_if<Dim>(&item.value)) dims.push_back(*dim);
    }
    dims = substitute(dims, replacement);
    auto next = dims.begin();
    for (Attr& item : *items)
      item = std::holds_alternative<Dim>(item.value) ? Attr(*next++)
                                                     : substitute_in(std::move(item), replacement);
  }
  return attr;
}

void add_attr(Fingerprint& fingerprint, const Attr& attr) {
  fingerprint.add(attr.value.index());
  std::visit(Overloaded{[](std::monostate) {}, [&](bool flag) { fingerprint.add(flag ? 1 : 0); },
                        [&](const Dim& dim) { fingerprint.add(dim.fingerprint()); },
                        [&](double number) { fingerprint.add(std::bit_cast<uint64_t>(number)); },
                        [&](const std::string& text) { fingerprint.add(text); },
                        [&](const Attr::List& items) {
                          fingerprint.add(items.size());
                          for (const Attr& item : items) add_attr(fingerprint, item);
                        }},
             attr.value);
}

}  // namespace

bool Attr::operator==(const Attr& other) const { return value == other.value; }

Attrs::Attrs(std::initializer_list<Entry> entries) : entries_(entries) {}

void Attrs::set(std::string_view name, Attr value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

Attrs Attrs::with(std::string_view name, Attr value) const {
  Attrs changed = *this;
  changed.set(name, std::move(value));
  return changed;
}

const Attr* Attrs::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

bool Attrs::has(std::string_view name) const {
  const Attr* attr = find(name);
  return attr != nullptr && !attr->is_none();
}

const Attr& Attrs::get(std::string_view name) const {
  const Attr* attr = find(name);
  if (attr == nullptr) fail("the attribute {} is missing", name);
  return *attr;
}

bool Attrs::flag(std::string_view name) const { return integer(name) != 0; }

int64_t Attrs::integer(std::string_view name) const { return to_integer(get(name), name); }

Dim Attrs::dim(std::string_view name) const { return to_dim(get(name), name); }

double Attrs::number(std::string_view name) const { return to_number(get(name), name); }

const std::string& Attrs::text(std::string_view name) const {
  const auto* text = std::get_if<std::string>(&get(name).value);
  if (text == nullptr) wrong_type(name, "text");
  return *text;
}

DType Attrs::dtype(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && (!has(name) || text(name).empty() || text(name) == "void")) return *fallback;
  const auto parsed = parse_dtype(text(name));
  if (!parsed)
    fail("the attribute {} must name an element type, such as \"float32\", not {:?}", name, text(name));
  return *parsed;
}

std::vector<int64_t> Attrs::integers(std::string_view name) const {
  return flatten(get(name), name, to_integer);
}

Shape Attrs::dims(std::string_view name) const { return flatten(get(name), name, to_dim); }

std::vector<double> Attrs::numbers(std::string_view name) const {
  return flatten(get(name), name, to_number);
}

int Attrs::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const auto* found = std::ranges::find(choices, text(name));
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  const std::string allowed =
      comma_separated(choices, [](std::string_view choice) { return fmt::format("{:?}", choice); });
  fail("the attribute {} must be one of {}, not {:?}", name, allowed, text(name));
}

bool Attrs::operator==(const Attrs& other) const { return entries_ == other.entries_; }

Attrs substitute(const Attrs& attrs, const SymbolMap& replacement) {
  Attrs result;
  for (const auto& [name, attr] : attrs.entries()) result.set(name, substitute_in(attr, replacement));
  return result;
}

void collect_symbols(const Attrs& attrs, std::vector<Dim>& symbols) {
  for (const auto& entry : attrs.entries()) {
    for_each_leaf(entry.second, [&](const Attr& leaf) {
      if (const auto* dim = std::get_if<Dim>(&leaf.value)) collect_symbols(*dim, symbols);
    });
  }
}

Fingerprint fingerprint_of(const Attrs& attrs) {
  Fingerprint fingerprint;
  for (const auto& [name, attr] : attrs.entries()) add_attr(fingerprint.add(name), attr);
  return fingerprint;
}

}  // namespace relay::compiler
