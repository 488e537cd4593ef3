#include "compiler/bytecode/register_file.h"

namespace relay::compiler::bytecode {

int RegisterFile::assign(Temp temp, int preferred) {
  homes_[temp] = free_.contains(preferred) ? preferred : spare_from(0);
  change_owner(homes_[temp], temp);
  return homes_[temp];
}

void RegisterFile::release(Temp temp) {
  ensure(holds(temp), "a temporary dies twice");
  change_owner(homes_[temp], kNoTemp);
}

int RegisterFile::spare_from(int first) {
  if (const auto spare = free_.lower_bound(first); spare != free_.end()) return *spare;
  free_.insert(size());
  owners_.push_back(kNoTemp);
  return size() - 1;
}

RegisterFile::Changes RegisterFile::undo(size_t mark) {
  Changes undone(changes_.begin() + static_cast<ptrdiff_t>(mark), changes_.end());
  for (; changes_.size() > mark; changes_.pop_back())
    set_owner(changes_.back().index, changes_.back().before);
  return undone;
}

void RegisterFile::redo(const Changes& changes) {
  for (const Change& change : changes) change_owner(change.index, change.after);
}

void RegisterFile::change_owner(int index, Temp owner) {
  changes_.push_back({index, owners_[index], owner});
  set_owner(index, owner);
}

void RegisterFile::set_owner(int index, Temp owner) {
  owners_[index] = owner;
  if (owner == kNoTemp) {
    free_.insert(index);
  } else {
    free_.erase(index);
  }
}

}  // namespace relay::compiler::bytecode
