#include "compiler/text/literal.h"

#include <array>
#include <charconv>
#include <cmath>

#include "runtime/float16.h"

namespace relay::compiler::text {
namespace {

/// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kSuffixes = {
    "", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};

struct Spelling {
  std::string_view digits;
  std::optional<DType> dtype;
};

Spelling split_suffix(std::string_view text) {
  if (text == "inf" || text == "nan") return {text, DType::Float32};
  if (text.ends_with("bf16")) return {text.substr(0, text.size() - 4), DType::BFloat16};
  for (int i = 1; i < kDTypeCount; ++i) {
    const std::string_view suffix = kSuffixes[i];
    if (text.ends_with(suffix)) return {text.substr(0, text.size() - suffix.size()), static_cast<DType>(i)};
  }
  if (text.ends_with('f')) return {text.substr(0, text.size() - 1), DType::Float32};
  if (text.find_first_of(".eE") != std::string_view::npos) return {text, DType::Float32};
  return {text, std::nullopt};
}

struct Number {
  Location location;
  bool negative;
  Spelling spelling;

  explicit Number(Lexer& lexer) : negative(lexer.accept("-")) {
    if (!is_number(lexer.peek())) lexer.fail_expecting("a number");
    location = lexer.location();
    spelling = split_suffix(lexer.next().text);
  }

  [[noreturn]] void fail_to_fit(DType dtype) const {
    fail_at(location, "this number is outside the range of {}", to_string(dtype));
  }

  template <typename T>
  T magnitude(DType dtype) const {
    T value{};
    const char* end = spelling.digits.data() + spelling.digits.size();
    const auto [stop, error] = std::from_chars(spelling.digits.data(), end, value);
    if (stop != end) fail_at(location, "this is not a number\nnumbers look like 3, 3i64, 0.5f or 1e-3f64");
    if (error != std::errc()) fail_to_fit(dtype);
    return value;
  }

  template <typename T>
  T real(DType dtype) const {
    return negative ? -magnitude<T>(dtype) : magnitude<T>(dtype);
  }

  bool fits(DType dtype) const {
    const auto value = magnitude<uint64_t>(dtype);
    const uint64_t highest = UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
    if (!negative) return value <= highest;
    return value <= (is_signed(dtype) ? highest + 1 : 0);
  }

  uint64_t bits(DType dtype) const {
    if (!fits(dtype)) fail_to_fit(dtype);
    return negative ? -magnitude<uint64_t>(dtype) : magnitude<uint64_t>(dtype);
  }
};

/// The scalar in the first bytes of `value`.
template <typename T>
NDArray scalar(DType dtype, T value) {
  return NDArray::copy_of(dtype, {}, &value);
}

NDArray half_scalar(const Number& number, DType dtype) {
  const auto value = number.real<double>(dtype);
  const uint16_t bits = dtype == DType::Float16 ? to_float16(value) : to_bfloat16(value);
  const float rounded = dtype == DType::Float16 ? from_float16(bits) : from_bfloat16(bits);
  if (std::isinf(rounded) && !std::isinf(value)) number.fail_to_fit(dtype);
  return scalar(dtype, bits);
}

std::string format_float(DType dtype, double value) {
  if (dtype == DType::Float64) return fmt::format("{}f64", value);
  const std::string_view suffix = dtype == DType::Float32 ? "f" : kSuffixes[static_cast<int>(dtype)];
  return fmt::format("{}{}", static_cast<float>(value), suffix);
}

std::string format_integer(DType dtype, int64_t bits) {
  if (dtype == DType::Bool) return bits != 0 ? "True" : "False";
  const std::string_view suffix = dtype == DType::Int32 ? "" : kSuffixes[static_cast<int>(dtype)];
  if (is_unsigned(dtype)) return fmt::format("{}{}", static_cast<uint64_t>(bits), suffix);
  return fmt::format("{}{}", bits, suffix);
}

}  // namespace

bool is_number(const Token& token) {
  if (token.kind != Token::Kind::Identifier) return token.kind == Token::Kind::Number;
  if (!token.text.starts_with("inf") && !token.text.starts_with("nan")) return false;
  const Spelling spelling = split_suffix(token.text);
  return spelling.digits.size() == 3 && spelling.dtype && is_float(*spelling.dtype);
}

bool is_float_number(const Token& token) {
  return is_number(token) && is_float(split_suffix(token.text).dtype.value_or(DType::Int32));
}

bool has_suffix(const Token& number) { return split_suffix(number.text).digits != number.text; }

bool at_literal(const Lexer& lexer) {
  return lexer.at("True") || lexer.at("False") ||
         is_number(lexer.at("-") ? lexer.peek_second() : lexer.peek());
}

NDArray parse_literal(Lexer& lexer) {
  if (lexer.at("True") || lexer.at("False")) return scalar(DType::Bool, lexer.next().text == "True");
  Lexer ahead = lexer;
  const Number number(ahead);
  const bool is_narrow = !number.spelling.dtype && number.fits(DType::Int64) && number.fits(DType::Int32);
  return parse_literal(lexer, is_narrow ? DType::Int32 : number.spelling.dtype.value_or(DType::Int64));
}

std::optional<DType> written_dtype(const Token& literal) {
  if (!is_number(literal)) return DType::Bool;
  return has_suffix(literal) ? split_suffix(literal.text).dtype : std::nullopt;
}

NDArray parse_literal(Lexer& lexer, DType dtype) {
  if (dtype == DType::Bool) {
    if (!lexer.at("True") && !lexer.at("False")) lexer.fail_expecting("True or False");
    return parse_literal(lexer);
  }
  const Number number(lexer);
  if (is_integer(dtype) && is_float(number.spelling.dtype.value_or(dtype)))
    fail_at(number.location, "expected an integer, but found a float");
  if (is_integer(dtype)) return scalar(dtype, number.bits(dtype));
  if (dtype == DType::Float32) return scalar(dtype, number.real<float>(dtype));
  if (dtype == DType::Float64) return scalar(dtype, number.real<double>(dtype));
  return half_scalar(number, dtype);
}

double parse_double(Lexer& lexer) { return Number(lexer).real<double>(DType::Float64); }

int64_t parse_integer(Lexer& lexer) {
  const Number number(lexer);
  if (number.spelling.dtype && is_float(*number.spelling.dtype)) {
    fail_at(number.location, "expected an integer, but found a float");
  }
  return static_cast<int64_t>(number.bits(DType::Int64));
}

std::optional<std::string> format_literal(const NDArray& tensor) {
  if (tensor.rank() != 0) return std::nullopt;
  const DType dtype = tensor.dtype();
  const int width = 8 * size_of(dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.data(), tensor.bytes());
  if (!is_float(dtype)) {
    const int unused = is_signed(dtype) ? 64 - width : 0;
    return format_integer(dtype, static_cast<int64_t>(bits << unused) >> unused);
  }
  const auto half = static_cast<uint16_t>(bits);
  const double value = dtype == DType::Float64   ? std::bit_cast<double>(bits)
                       : dtype == DType::Float32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                       : dtype == DType::Float16 ? from_float16(half)
                                                 : from_bfloat16(half);
  // A literal gives only the NaN whose payload is the quiet bit alone.
  const uint64_t magnitude = bits & ~(uint64_t{1} << (width - 1));
  const int fraction_bits = dtype == DType::Float64   ? 52
                            : dtype == DType::Float32 ? 23
                            : dtype == DType::Float16 ? 10
                                                      : 7;
  if (std::isnan(value) && std::countr_zero(magnitude) != fraction_bits - 1) return std::nullopt;
  return format_float(dtype, value);
}

}  // namespace relay::compiler::text
