// Changes Relay text a word at a time. Most changes to single bytes would get no further than the parser.

#include <cctype>
#include <vector>

#include "tests/fuzz/fuzzers/mutator.h"

namespace relay::fuzz {
namespace {

/// Runs of a name's characters, and single other characters.
std::vector<std::string> split_words(std::string_view text) {
  const auto in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '%' || c == '.';
  };
  std::vector<std::string> words;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == 0 || !in_word(text[i]) || !in_word(text[i - 1])) words.emplace_back();
    words.back() += text[i];
  }
  return words;
}

bool is_number(const std::string& word) { return word[0] >= '0' && word[0] <= '9'; }

void change_a_word(std::vector<std::string>& words, Dice& dice) {
  static constexpr const char* kTypes[] = {"bool",   "int8",    "uint8",    "int32",   "int64",
                                           "uint64", "float16", "bfloat16", "float32", "float64"};
  static constexpr const char* kValues[] = {"?",     "n",     "None", "[]",   "0f",
                                            "-1.5f", "1e30f", "inff", "nanf", "\"\""};
  const auto find = [&](const auto& wanted) -> std::string& {
    size_t at = dice.below(words.size());
    for (int tries = 0; tries < 50 && !wanted(words[at]); ++tries) at = dice.below(words.size());
    return words[at];
  };
  const auto is_variable = [](const std::string& word) { return word[0] == '%'; };
  const auto is_name = [](const std::string& word) { return word.size() > 1; };
  const auto is_type = [](const std::string& word) {
    return word.starts_with("float") || word.starts_with("int");
  };
  switch (dice.below(8)) {
    case 0: find(is_number) = kValues[dice.below(std::size(kValues))]; break;
    case 1: find(is_number) += ", " + std::to_string(dice.integer()); break;
    case 2: find(is_variable) = std::string(find(is_variable)); break;
    case 3: find(is_name) = std::string(find(is_name)); break;
    case 4: find(is_type) = kTypes[dice.below(std::size(kTypes))]; break;
    case 5: {
      // Shortens a list.
      std::string* comma = &find([](const std::string& word) { return word == ","; });
      if (comma != words.data()) *comma = comma[-1] = " ";
      break;
    }
    default: find(is_number) = std::to_string(dice.integer());
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Dice dice(seed);
  std::string changed;
  if (size != 0 && dice.below(4) != 0) {
    std::vector<std::string> words = split_words({reinterpret_cast<char*>(data), size});
    change_a_word(words, dice);
    for (const std::string& word : words) changed += word;
  }
  return deliver(changed, data, size, max_size);
}

}  // namespace relay::fuzz
