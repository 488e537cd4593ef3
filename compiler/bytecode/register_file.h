#pragma once

#include <set>
#include <vector>

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Which register each live temporary has. A temporary keeps its register for its whole life.
class RegisterFile {
 public:
  static constexpr int kNone = -1;

  explicit RegisterFile(size_t temps) : homes_(temps, kNone) {}

  /// How many registers have been used.
  int size() const { return static_cast<int>(owners_.size()); }
  int of(Temp temp) const { return homes_[temp]; }
  bool holds(Temp temp) const { return homes_[temp] != kNone && owners_[homes_[temp]] == temp; }

  /// Gives the temporary the `preferred` register if that is free, and otherwise the lowest that is.
  int assign(Temp temp, int preferred = kNone);
  void release(Temp temp);
  /// The lowest register from `first` on that no temporary has. All below `first` must have been used.
  int spare_from(int first);

  struct Change {
    int index;
    Temp before;
    Temp after;
  };
  using Changes = std::vector<Change>;

  /// Each arm of a branch starts from the same state: `undo` returns to the one in which `mark` was called.
  size_t mark() const { return changes_.size(); }
  Changes undo(size_t mark);
  void redo(const Changes& changes);

 private:
  void set_owner(int index, Temp owner);
  void change_owner(int index, Temp owner);

  std::vector<int> homes_;
  std::vector<Temp> owners_;
  std::set<int> free_;
  Changes changes_;
};

}  // namespace relay::compiler::bytecode
