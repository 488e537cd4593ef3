#include "vm/arena.h"

#include <algorithm>

namespace relay {

void Arena::grow(size_t bytes) {
  if (size_ == 0) *this = {};  // The old block goes first, so that the two do not add up.
  // The slack keeps a region that grows piece by piece from copying itself each time.
  const size_t capacity = std::max(bytes, size_ + (size_ / 4));
  Ref<Storage> grown = Storage::allocate(capacity);
  std::copy_n(data_, size_, grown->data());
  storage_ = std::move(grown);
  data_ = storage_->data();
  capacity_ = capacity;
}

}  // namespace relay
