#pragma once

#include <deque>
#include <set>
#include <string>

#include "compiler/text/metadata.h"
#include "compiler/text/outline.h"

namespace relay::compiler::text {

/// A program's text and those that it imports, each read once. They share their global names.
class Texts {
 public:
  struct Text {
    explicit Text(std::shared_ptr<const Source> source) : outline(std::move(source)), metadata(outline.end) {}

    Outline outline;
    Metadata metadata;
  };

  /// What a text declares.
  struct Entry {
    const Outline* outline;
    const Declaration* declaration;
  };

  explicit Texts(std::shared_ptr<const Source> source);

  const Outline& first() const { return texts_.front().outline; }
  /// The one in which the place is, or null if it is in the prelude.
  Text* holding(const Location& place);

  /// In order, but for the @main of an imported text, which is that file's own.
  const std::vector<Entry>& entries() const { return entries_; }
  const Declaration* find_global(std::string_view name) const;
  const Declaration* find_type(std::string_view name) const;

 private:
  void add_entries(const Outline& outline);
  void import_text(const Declaration& declaration);

  std::deque<Text> texts_;
  std::set<std::string> paths_;
  std::vector<Entry> entries_;
  std::map<std::string, const Declaration*, std::less<>> globals_;
  std::map<std::string, const Declaration*, std::less<>> types_;
};

/// A file's contents as a source, without its byte order mark.
std::shared_ptr<const Source> source_of(const std::string& path, std::string text);

}  // namespace relay::compiler::text
