#include "compiler/text/local_names.h"

#include "runtime/wording.h"

namespace relay::compiler::text {

LocalNames::Entries& LocalNames::entries_for(const std::string& name) {
  longest_ = std::max(longest_, name.size());
  return names_[name];
}

void LocalNames::bind(const std::string& name, Meaning meaning) {
  bound_.push_back(&entries_for(name));
  bound_.back()->scoped.push_back({meaning, ++clock_});
}

void LocalNames::bind_ahead(const std::string& name, Meaning meaning) {
  if (!find(name)) bind(name, meaning);
}

void LocalNames::bind_shared(const std::string& name, Value value) {
  entries_for(name).shared = {{value}, ++clock_};
}

bool LocalNames::was_bound_since(const std::string& name, Value first) const {
  const Meaning* meaning = find(name);
  return meaning && meaning->value.id >= first.id;
}

void LocalNames::leave(size_t mark) {
  for (; bound_.size() > mark; bound_.pop_back()) bound_.back()->scoped.pop_back();
}

const LocalNames::Meaning* LocalNames::find(const std::string& name) const {
  const auto found = names_.find(name);
  if (found == names_.end()) return nullptr;
  const auto& [scoped, shared] = found->second;
  if (!scoped.empty() && scoped.back().priority > shared.priority) return &scoped.back().meaning;
  return shared.meaning.value ? &shared.meaning : nullptr;
}

LocalNames::Meaning LocalNames::parse_use(Lexer& lexer) const {
  const Token token = lexer.peek();
  const std::string_view text = token.text.substr(1);
  if (text.starts_with('"')) {
    if (const Meaning* meaning = find(name_of(token))) {
      lexer.next();
      return *meaning;
    }
  }
  if (const auto loose = loose_names_.find(token.text); loose != loose_names_.end()) {
    const std::string_view rest = std::string_view(lexer.source().text).substr(token.offset);
    // A name sorts after those that it starts with.
    for (auto name = loose->second.upper_bound(rest); name != loose->second.begin();) {
      if (!rest.starts_with(*--name)) continue;
      if (const Meaning* meaning = find(std::string(name->substr(1)))) {
        lexer.take_prefix(name->size());
        return *meaning;
      }
    }
  }
  for (size_t length = std::min(text.size(), longest_); length > 0; --length) {
    if (length < text.size() && std::string_view(".-/:").find(text[length]) == std::string_view::npos)
      continue;
    if (const Meaning* meaning = find(std::string(text.substr(0, length)))) {
      lexer.take_prefix(1 + length);
      return *meaning;
    }
  }
  std::vector<std::string> in_scope;
  for (const auto& [name, entries] : names_) {
    if (find(name) && !is_digit(name[0])) in_scope.push_back(name);
  }
  fail_at(lexer.location(), "there is no variable named {} here{}", token.text,
          did_you_mean(name_of(token), in_scope, "%"));
}

std::string LocalNames::parse_definition(Lexer& lexer) {
  if (!lexer.at(Token::Kind::Local)) lexer.fail_expecting("a variable, such as %x");
  if (lexer.at("%\"\"")) fail_at(lexer.location(), "a variable's name cannot be empty");
  const std::string_view first = lexer.peek().text;
  const Token whole = lexer.next_defined_name();
  if (whole.text != first) loose_names_[first].insert(whole.text);
  return name_of(whole);
}

}  // namespace relay::compiler::text
