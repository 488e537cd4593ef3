#pragma once

// Whatever outlives a call owns its memory. A run reads its arguments in place, and a host may then reuse or
// free them, or write to a result. So when a run ends, the tensors in its result and those that its
// references and closures keep are copied, unless nothing else can see them.

#include <vector>

#include "runtime/reference.h"

namespace relay {

/// Follows one run at a time. Its work is proportional to the result and to the state that the run changed.
class CallOwnership {
 public:
  static Ref<Reference> make_reference(ObjectRef value) {
    return Ref<Reference>::adopt(new Reference(std::move(value), Reference::InRun{}));
  }

  void write(Reference& cell, ObjectRef value) {
    // A cell that this run made outlives it only through the result or through an older cell.
    if (cell.has(Object::Mark::Kept) && !cell.awaits_ownership_) {
      written_.push_back(Ref<Reference>::share(&cell));
      cell.awaits_ownership_ = true;
    }
    cell.write(std::move(value));
  }

  /// Ends a run, once its stack holds nothing. The result is null if the run failed.
  ObjectRef finish(ObjectRef result);

 private:
  std::vector<Ref<Reference>> written_;
};

/// `value` as a program may keep it, for a host that puts it in a reference.
ObjectRef for_program(ObjectRef value);

/// `value` with tensors that nothing else sees, other than those inside its closures and references.
ObjectRef for_host(ObjectRef value);

/// A cell's content, shared with the program, for a host that may write to it. A model's constants in it are
/// first replaced with copies.
ObjectRef share_with_host(Reference& cell);

}  // namespace relay
