// Changes a protobuf message a field at a time, and keeps its lengths right. It needs no schema: bytes that
// parse as a message are taken for one.

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "tests/fuzz/fuzzers/mutator.h"

namespace relay::fuzz {
namespace {

enum Wire : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t key = 0;
  uint64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;  // In place of `bytes`, if not empty.

  Wire wire() const { return static_cast<Wire>(key & 7); }
};

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
  return std::nullopt;
}

void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  bytes += static_cast<char>(value);
}

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char c) { return c >= ' '; });
}

/// No fields unless all of the bytes are a message.
std::vector<Field> parse(std::string_view bytes, int depth = 0) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field field = {.key = take_varint(bytes).value_or(0)};
    if (field.key < 8 || depth > 40) return {};
    const std::optional<uint64_t> value = field.wire() == kFixed32   ? 4
                                          : field.wire() == kFixed64 ? 8
                                                                     : take_varint(bytes);
    if (!value || (field.wire() > kDelimited && field.wire() != kFixed32)) return {};
    if (field.wire() == kVarint) {
      field.number = *value;
    } else {
      if (*value > bytes.size()) return {};
      field.bytes = bytes.substr(0, *value);
      bytes.remove_prefix(*value);
      if (field.wire() == kDelimited && !is_text(field.bytes)) field.fields = parse(field.bytes, depth + 1);
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

std::string serialize(const std::vector<Field>& fields) {
  std::string bytes;
  for (const Field& field : fields) {
    const std::string body = field.fields.empty() ? field.bytes : serialize(field.fields);
    append_varint(bytes, field.key);
    if (field.wire() == kVarint) append_varint(bytes, field.number);
    if (field.wire() == kDelimited) append_varint(bytes, body.size());
    bytes += body;
  }
  return bytes;
}

struct Place {
  std::vector<Field>* message;
  size_t index;

  Field& field() const { return (*message)[index]; }
};

void list_places(std::vector<Field>& message, std::vector<Place>& places) {
  for (size_t i = 0; i < message.size(); ++i) {
    places.push_back({&message, i});
    list_places(message[i].fields, places);
  }
}

void change_value(Field& field, Dice& dice) {
  using Float = std::numeric_limits<float>;
  constexpr float kFloats[] = {0, -1, 0.5, 3, 1e-30F, 1e9F, 1e30F, Float::infinity(), Float::quiet_NaN()};
  std::string& bytes = field.bytes;
  const auto overwrite = [&](auto value) {
    std::memcpy(&bytes[dice.below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
  };
  if (field.wire() == kVarint) {
    field.number = dice.below(4) == 0 ? dice.below(26) : dice.integer();
  } else if (bytes.empty()) {
    bytes = "x";
  } else if (!is_text(bytes) && bytes.size() % 8 == 0 && dice.below(3) != 0) {
    overwrite(dice.integer());
  } else if (!is_text(bytes) && bytes.size() % 4 == 0) {
    overwrite(kFloats[dice.below(std::size(kFloats))]);
  } else if (field.wire() == kDelimited) {
    const size_t size = bytes.size();
    bytes.resize(size + 32);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }
}

/// Puts a copy of `donor` in the place of a field with its key, or beside that.
void graft(const Field donor, std::vector<Place> places, Dice& dice) {
  std::erase_if(places, [&](const Place& place) {
    return place.field().key != donor.key || place.field().fields.empty() != donor.fields.empty();
  });
  if (places.empty()) return;
  const Place place = places[dice.below(places.size())];
  if (dice.below(3) == 0) {
    place.message->push_back(donor);
  } else {
    place.field() = donor;
  }
}

std::string_view view(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Dice dice(seed);
  std::vector<Field> message = parse(view(data, size));
  std::vector<Place> places;
  list_places(message, places);
  if (places.empty() || dice.below(20) == 0) return LLVMFuzzerMutate(data, size, max_size);
  const Place place = places[dice.below(places.size())];
  const size_t choice = dice.below(8);
  if (choice == 0) {
    place.message->erase(place.message->begin() + static_cast<ptrdiff_t>(place.index));
  } else if (choice == 1) {
    place.message->push_back(Field(place.field()));
  } else if (choice == 2 || !place.field().fields.empty()) {
    graft(place.field(), places, dice);
  } else {
    change_value(place.field(), dice);
  }
  return deliver(serialize(message), data, size, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other_data,
                                            size_t other_size, uint8_t* out, size_t max_size, unsigned seed) {
  Dice dice(seed);
  std::vector<Field> message = parse(view(data, size));
  std::vector<Field> other = parse(view(other_data, other_size));
  std::vector<Place> places;
  std::vector<Place> donors;
  list_places(message, places);
  list_places(other, donors);
  if (!donors.empty()) graft(donors[dice.below(donors.size())].field(), places, dice);
  return serialize(message).copy(reinterpret_cast<char*>(out), max_size);
}

}  // namespace relay::fuzz
