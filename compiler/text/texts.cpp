#include "compiler/text/texts.h"

#include <algorithm>
#include <filesystem>

#include "runtime/file.h"

namespace relay::compiler::text {
namespace {

/// The same for every way to name a file.
std::string identity_of_file(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::canonical(path, unknown);
}

}  // namespace

std::shared_ptr<const Source> source_of(const std::string& path, std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    fail("{}: the text is in UTF-16; save it as UTF-8", path);
  return std::make_shared<const Source>(path, std::move(text));
}

Texts::Texts(std::shared_ptr<const Source> source) {
  paths_.insert(identity_of_file(source->name));
  texts_.emplace_back(std::move(source));
  // The list grows as imports are met.
  for (size_t next = 0; next < texts_.size(); ++next)
    add_entries(texts_[next].outline);  // NOLINT(modernize-loop-convert)
}

void Texts::add_entries(const Outline& outline) {
  for (const Declaration& declaration : outline.declarations) {
    if (declaration.kind == Declaration::Kind::ImportText) {
      import_text(declaration);
      continue;
    }
    if (&outline != &first() && &declaration == outline.find_global("main")) continue;
    const auto [entry, is_new] =
        (declaration.is_type() ? types_ : globals_).emplace(declaration.name, &declaration);
    if (!is_new) {
      fail_at(declaration.location, "{}{} is already defined, at {}",
              declaration.is_type() ? "the type " : "@", declaration.name,
              to_string(entry->second->location));
    }
    entries_.push_back({&outline, &declaration});
  }
}

void Texts::import_text(const Declaration& declaration) {
  std::shared_ptr<const Source> source;
  try {
    const std::string path = beside(*declaration.location.source, declaration.import_path);
    const std::string identity = identity_of_file(path);
    if (!identity.empty() && !paths_.insert(identity).second) return;
    std::string text = read_file(path);
    refuse_mistaken_file(path, text);
    source = source_of(path, std::move(text));
  } catch (const Error& error) {
    fail_at(declaration.location, "cannot import {}\n{}", quote(declaration.import_path), error.what());
  }
  texts_.emplace_back(std::move(source));
}

Texts::Text* Texts::holding(const Location& place) {
  const auto found =
      std::ranges::find(texts_, place.source, [](const Text& text) { return text.outline.source; });
  return found == texts_.end() ? nullptr : &*found;
}

const Declaration* Texts::find_global(std::string_view name) const {
  const auto found = globals_.find(name);
  return found == globals_.end() ? nullptr : found->second;
}

const Declaration* Texts::find_type(std::string_view name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? nullptr : found->second;
}

}  // namespace relay::compiler::text
