#include "compiler/passes/partial_eval/store.h"

namespace relay::compiler::partial_eval {

void Store::set(Value reference, Value content) {
  Content& held = contents_[reference.id];
  changes_.push_back({reference, held});
  held = {content, era_};
}

void Store::write(Value reference, Value content) {
  if (contents_.contains(reference.id)) {
    set(reference, content);
  } else {
    forget_all();
  }
}

Value Store::read(Value reference) const {
  const auto found = contents_.find(reference.id);
  return found != contents_.end() && found->second.era == era_ ? found->second.value : Value{};
}

void Store::forget(const Writes& writes) {
  if (writes.anywhere) forget_all();
  for (const Value reference : writes.references) {
    if (read(reference)) set(reference, {});
  }
}

void Store::undo(Mark mark, Writes& writes) {
  for (; changes_.size() > mark.changes; changes_.pop_back()) {
    contents_[changes_.back().reference.id] = changes_.back().before;
    writes.references.push_back(changes_.back().reference);
  }
  writes.anywhere = writes.anywhere || era_ != mark.era;
  era_ = mark.era;
}

}  // namespace relay::compiler::partial_eval
