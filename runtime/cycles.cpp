#include "runtime/cycles.h"

#include <pthread.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <vector>

#include "runtime/parts.h"

namespace relay {

/// Trial deletion: an object is alive if its count exceeds the number of holders that the search found, or if
/// a living object holds it.
///
/// Other threads go on meanwhile. The search locks each cell that it passes through, so the edges that it
/// finds stay as they are, and a thread can only move from an immutable object to one of its parts. It counts
/// the part before it lets go of the whole. The search therefore reads each whole's count before its parts',
/// and sees the thread at one or the other.
class CycleCollector::Search {
 public:
  Search() = default;
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search() {
    // A cell may be alive only through one that was found before it.
    for (const size_t index : std::views::reverse(locked_)) cell_at(index).lock_.unlock();
  }

  /// Empties the cells that are garbage into `contents`. Returns how many objects proved to be alive.
  int64_t run(Reference* first, std::vector<ObjectRef>& contents) {
    for (Reference* cell = first; cell != nullptr; cell = cell->next_) find(cell);
    // The list grows as cells are found.
    for (size_t i = 0; i < locked_.size(); ++i) trace_from(locked_[i]);

    for (const size_t index : std::views::reverse(parts_first_)) revive_if_held(index);
    for (const size_t index : locked_) revive_if_held(index);
    for (const size_t index : locked_) {
      if (!nodes_[index].alive) contents.push_back(std::move(cell_at(index).value_));
    }
    return std::ranges::count(nodes_, true, &Node::alive);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Node {
    Object* object;
    uint32_t holders = 0;
    bool alive = false;
    size_t last_edge = kNone;  // Edges go only to objects that lead to a reference.
  };

  struct Edge {
    size_t target;
    size_t previous;
  };

  struct Visit {
    size_t node;
    size_t next_part = 0;
  };

  Reference& cell_at(size_t index) const { return *static_cast<Reference*>(nodes_[index].object); }

  /// The object's node. A new one is queued for tracing.
  size_t find(Object* object) {
    const bool is_cell = is_a<Reference>(object);
    const size_t index = nodes_.size();
    if (is_cell || !object->unique()) {
      if (const auto [known, added] = shared_.try_emplace(object, index); !added) return known->second;
    }
    nodes_.push_back({object});
    if (!is_cell) {
      path_.push_back({index});
      return index;
    }
    // A cell that cannot be locked is in use. What it holds then has a holder that the search has not found.
    locked_.push_back(index);
    if (!cell_at(index).lock_.try_lock()) locked_.pop_back();
    return index;
  }

  void link(size_t holder, size_t held) {
    ++nodes_[held].holders;
    edges_.push_back({held, nodes_[holder].last_edge});
    nodes_[holder].last_edge = edges_.size() - 1;
  }

  /// Follows the cell's content as far as the next cells.
  void trace_from(size_t cell) {
    if (Object* content = cell_at(cell).value_.get(); may_lead_to_reference(content)) follow(cell, content);
    while (!path_.empty()) {
      const size_t index = path_.back().node;
      const Object* whole = nodes_[index].object;
      if (path_.back().next_part < part_count(whole)) {
        if (Object* part = part_of(whole, path_.back().next_part++); may_lead_to_reference(part))
          follow(index, part);
        continue;
      }
      path_.pop_back();
      if (nodes_[index].last_edge == kNone) {
        whole->set(Object::Mark::Acyclic);
      } else {
        parts_first_.push_back(index);
        link(path_.empty() ? cell : path_.back().node, index);
      }
    }
  }

  /// An object that is yet to be traced is linked afterwards, and only if it leads to a reference.
  void follow(size_t holder, Object* object) {
    const size_t depth = path_.size();
    const size_t held = find(object);
    if (path_.size() == depth) link(holder, held);
  }

  void revive_if_held(size_t index) {
    if (nodes_[index].alive || nodes_[index].object->use_count() == nodes_[index].holders) return;
    for (path_.push_back({index}); !path_.empty();) {
      Node& node = nodes_[path_.back().node];
      path_.pop_back();
      if (std::exchange(node.alive, true)) continue;
      for (size_t edge = node.last_edge; edge != kNone; edge = edges_[edge].previous)
        path_.push_back({edges_[edge].target});
    }
  }

  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::unordered_map<const Object*, size_t> shared_;
  std::vector<Visit> path_;
  std::vector<size_t> locked_;
  std::vector<size_t> parts_first_;  // The immutable objects that lead to a reference.
};

constinit CycleCollector CycleCollector::own_;
constinit CycleCollector* CycleCollector::instance_ = &own_;

// A child of fork() must not inherit a search, with its locks, from a thread that it does not have.
const int CycleCollector::kForkHandlers =
    pthread_atfork([] { own_.mutex_.lock(); }, [] { own_.mutex_.unlock(); }, [] { own_.mutex_.unlock(); });

void CycleCollector::watch(Reference& cell) {
  const std::lock_guard lock(mutex_);
  cell.watched_ = true;
  cell.next_ = first_.exchange(&cell, std::memory_order_relaxed);
  if (cell.next_ != nullptr) cell.next_->previous_ = &cell;
}

// A dying cell waits here for a search to end, so all that it holds outlives the search.
void CycleCollector::forget(Reference& cell) {
  const std::lock_guard lock(mutex_);
  if (cell.next_ != nullptr) cell.next_->previous_ = cell.previous_;
  if (cell.previous_ != nullptr) {
    cell.previous_->next_ = cell.next_;
  } else {
    first_.store(cell.next_, std::memory_order_relaxed);
  }
}

void CycleCollector::collect() noexcept {
  if (first_.load(std::memory_order_relaxed) == nullptr) return;
  collect(std::unique_lock(mutex_));
  credit_.store(kMostCredit, std::memory_order_relaxed);
}

void CycleCollector::collect_if_paid_for(int64_t visits) noexcept {
  if (credit_.fetch_add(visits, std::memory_order_relaxed) + visits >= 0) collect(std::unique_lock(mutex_));
}

void CycleCollector::collect(std::unique_lock<std::mutex> lock) noexcept {
  std::vector<ObjectRef> garbage;
  int64_t alive = 0;
  try {
    alive = Search().run(first_.load(std::memory_order_relaxed), garbage);
  } catch (const std::bad_alloc&) {
    // The next search finds the same garbage.
  }
  credit_.store(std::min(credit_.load(std::memory_order_relaxed), kMostCredit) - alive,
                std::memory_order_relaxed);
  lock.unlock();  // The cells among the garbage take it as they die.
}

}  // namespace relay
