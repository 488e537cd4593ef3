#include "compiler/text/tensor_literal.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/support/limits.h"
#include "compiler/text/literal.h"
#include "runtime/wording.h"

namespace relay::compiler::text {
namespace {

constexpr int64_t kMaxPrintedElements = 16;

class TensorLiteralParser {
 public:
  explicit TensorLiteralParser(Lexer& lexer) : lexer_(lexer) {}

  node::Constant parse() && {
    read(0);
    if (written_) return {as(*written_)};
    const NDArray exact = as(has_float_ ? DType::Float64 : DType::Int64);
    const auto is_narrow = [](int64_t number) { return std::in_range<int32_t>(number); };
    const DType dtype =
        has_float_ ? DType::Float32
        : std::all_of(exact.data_as<int64_t>(), exact.data_as<int64_t>() + exact.size(), is_narrow)
            ? DType::Int32
            : DType::Int64;
    return {as(dtype), std::make_shared<const Literal>(Literal{exact, std::move(spelling_)})};
  }

 private:
  void read(size_t axis) {
    const Location location = lexer_.location();
    const bool is_list = lexer_.accept("[");
    if (!elements_.empty() && is_list != (axis < shape_.size()))
      fail_at(location, "the lists of a tensor must all be nested equally deep");
    if (!is_list) return read_element();
    if (axis == kMaxRank) fail_at(location, "a tensor may have at most {} axes", kMaxRank);
    if (axis == shape_.size()) shape_.push_back(0);
    int64_t length = 0;
    lexer_.list_until("]", [&] {
      spelling_ += length++ == 0 ? "[" : ", ";
      read(axis + 1);
    });
    spelling_ += "]";
    if (length == 0)
      fail_at(location, "an empty list has no element type\nwrite zeros(shape=[0], dtype=\"float32\")");
    if (shape_[axis] != 0 && shape_[axis] != length)
      fail_at(location, "this list has the length {}, but those before it have {}", length, shape_[axis]);
    shape_[axis] = length;
  }

  void read_element() {
    if (!at_literal(lexer_)) {
      fail_at(lexer_.location(),
              "a tensor literal holds only numbers, True and False\njoin other values with stack((a, b), "
              "axis=0)");
    }
    elements_.push_back(lexer_.peek().offset);
    if (lexer_.accept("-")) spelling_ += "-";
    const Location location = lexer_.location();
    const Token token = lexer_.next();
    spelling_ += token.text;
    has_float_ |= is_float_number(token);
    const std::optional<DType> own = written_dtype(token);
    if (own && written_ && own != written_)
      fail_at(location, "this is {}, but another element is {}", to_string(*own), to_string(*written_));
    if (own) written_ = own;
  }

  NDArray as(DType dtype) const {
    NDArray tensor = NDArray::empty(dtype, shape_);
    Lexer again = lexer_;
    for (size_t i = 0; i < elements_.size(); ++i) {
      again.jump_to(elements_[i]);
      std::memcpy(tensor.data_as<std::byte>() + (i * size_of(dtype)), parse_literal(again, dtype).data(),
                  size_of(dtype));
    }
    return tensor;
  }

  Lexer& lexer_;
  std::vector<int64_t> shape_;
  /// Where each starts.
  std::vector<uint32_t> elements_;
  std::string spelling_;
  /// The type that some element's suffix gives.
  std::optional<DType> written_;
  bool has_float_ = false;
};

}  // namespace

node::Constant parse_constant(Lexer& lexer) { return TensorLiteralParser(lexer).parse(); }

std::optional<std::string> format_tensor_literal(const NDArray& tensor) {
  if (tensor.size() == 0 || tensor.size() > kMaxPrintedElements) return std::nullopt;
  std::vector<std::string> items;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto item = format_literal(
        NDArray::copy_of(tensor.dtype(), {}, tensor.data_as<std::byte>() + (i * size_of(tensor.dtype()))));
    if (!item) return std::nullopt;
    items.push_back(*item);
  }
  for (int axis = tensor.rank(); axis-- > 0;) {
    std::vector<std::string> lists;
    const auto length = static_cast<size_t>(tensor.shape()[axis]);
    for (size_t first = 0; first < items.size(); first += length)
      lists.push_back("[" + comma_separated(std::span(items).subspan(first, length)) + "]");
    items = std::move(lists);
  }
  return items[0];
}

}  // namespace relay::compiler::text
