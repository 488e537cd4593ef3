#include "vm/pipeline/transfer.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "runtime/adt.h"
#include "runtime/error.h"

namespace relay {
namespace {

/// Copies a value's ADTs without recursion. What was shared stays shared, so the work is linear.
ObjectRef rebuild(const ObjectRef& value, const TagMap& tags) {
  std::unordered_map<const Object*, ObjectRef> copies;
  std::vector<std::pair<const ADT*, ADT*>> unfilled;
  const auto copy = [&](const ObjectRef& original) -> ObjectRef {
    const auto* adt = original.as<ADT>();
    if (adt == nullptr) return original;
    ObjectRef& made = copies[original.get()];
    if (made) return made;
    const auto mapped = tags.find(adt->tag());
    made = ADT::allocate(mapped != tags.end() ? mapped->second : adt->tag(), adt->size());
    unfilled.emplace_back(adt, made.as<ADT>());
    return made;
  };
  ObjectRef result = copy(value);
  while (!unfilled.empty()) {
    const auto [original, made] = unfilled.back();
    unfilled.pop_back();
    std::ranges::transform(original->fields(), made->fields().begin(), copy);
  }
  return result;
}

/// Two types that must agree. `position` leads to them from the ports, and is empty inside a data type, where
/// a size may differ from one element to the next.
struct TypePair {
  TypeId sender;
  TypeId receiver;
  std::string position;
};

bool may_agree(const ValueType& sender, const ValueType& receiver) {
  if (sender.kind != receiver.kind) return false;
  if (sender.kind == ValueType::Kind::Tuple) return sender.parts.size() == receiver.parts.size();
  if (sender.kind == ValueType::Kind::Data) return sender.name == receiver.name;
  if (sender.has_open_rank)
    return sender.dtype == receiver.dtype && receiver.shape.size() <= sender.shape.size();
  return sender.dtype == receiver.dtype &&
         std::ranges::equal(sender.shape, receiver.shape, &Dimension::may_equal);
}

void match_constructors(const ValueType& sender, const ValueType& receiver, TagMap& tags,
                        std::vector<TypePair>& pending) {
  for (const ConstructorType& sent : sender.constructors) {
    const auto received = std::ranges::find(receiver.constructors, sent.name, &ConstructorType::name);
    if (received == receiver.constructors.end() || received->fields.size() != sent.fields.size() ||
        tags.emplace(sent.tag, received->tag).first->second != received->tag) {
      fail("the two modules define {}'s constructor {} differently", sender.name, sent.name);
    }
    for (size_t i = 0; i < sent.fields.size(); ++i)
      pending.push_back({sent.fields[i], received->fields[i], ""});
  }
}

}  // namespace

ObjectRef retag(const ObjectRef& value, const TagMap& tags) {
  return tags.empty() ? value : rebuild(value, tags);
}

bool is_plain_data(const TypeTable& types, TypeId type) {
  std::set<TypeId> seen;
  for (std::vector<TypeId> pending = {type}; !pending.empty();) {
    const TypeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const ValueType& next = types.at(id);
    if (next.kind == ValueType::Kind::Function || next.kind == ValueType::Kind::Reference) return false;
    pending.insert(pending.end(), next.parts.begin(), next.parts.end());
    for (const ConstructorType& constructor : next.constructors) {
      pending.insert(pending.end(), constructor.fields.begin(), constructor.fields.end());
    }
  }
  return true;
}

TagMap TypeMatcher::match(const End& sender, const End& receiver) {
  TagMap tags;
  std::set<std::pair<TypeId, TypeId>> seen;
  for (std::vector<TypePair> pending = {{sender.type, receiver.type, "/"}}; !pending.empty();) {
    const TypePair pair = std::move(pending.back());
    pending.pop_back();
    if (!seen.emplace(pair.sender, pair.receiver).second) continue;
    const ValueType& sent = sender.types.at(pair.sender);
    const ValueType& received = receiver.types.at(pair.receiver);
    if (!may_agree(sent, received)) throw Error("");
    const auto step = [&](size_t index) {
      return pair.position.empty() ? "" : fmt::format("{}{}/", pair.position, index);
    };

    match_constructors(sent, received, tags, pending);
    for (size_t i = 0; sent.kind == ValueType::Kind::Tuple && i < sent.parts.size(); ++i) {
      pending.push_back({sent.parts[i], received.parts[i], step(i)});
    }
    for (size_t axis = 0; !pair.position.empty() && !sent.has_open_rank && axis < sent.shape.size(); ++axis) {
      const size_t sent_size = size_of(sender, sent.shape[axis], step(axis));
      unify(sent_size, size_of(receiver, received.shape[axis], step(axis)));
    }
  }
  std::erase_if(tags, [](const auto& entry) { return entry.first == entry.second; });
  return tags;
}

size_t TypeMatcher::size_of(const End& end, const Dimension& dimension, const std::string& position) {
  const bool is_shared = !dimension.name.empty() && !end.names_are_labels;
  const std::string key =
      end.scope + (is_shared ? " name " + dimension.name : " port " + end.port + position);
  const auto [entry, is_new] = size_by_key_.emplace(key, sizes_.size());
  if (is_new) sizes_.push_back({entry->second, dimension.size});
  return entry->second;
}

void TypeMatcher::unify(size_t first, size_t second) {
  const auto root_of = [this](size_t index) -> Size& {
    while (sizes_[index].parent != index) index = sizes_[index].parent;
    return sizes_[index];
  };
  Size& kept = root_of(first);
  Size& merged = root_of(second);
  if (kept.value == Dimension::kAny) kept.value = merged.value;
  if (merged.value != Dimension::kAny && merged.value != kept.value) {
    fail("with the other connections, one dimension would have to be both {} and {}", kept.value,
         merged.value);
  }
  merged.parent = kept.parent;
}

}  // namespace relay
