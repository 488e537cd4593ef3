// NumPy's .npy format: a magic string, a version, a Python dict literal, then the elements.

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "runtime/dlpack.h"
#include "runtime/error.h"
#include "runtime/tensor_formats.h"

namespace relay {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;

/// NumPy's kind and size for each DType.
constexpr std::array<std::string_view, kDTypeCount> kTypeCodes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                                  "u4", "u8", "f2", "V2", "f4", "f8"};

struct Header {
  DType dtype = DType::Bool;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      if (std::erase(missing, key) == 0) malformed();
      expect(":");
      if (key == "descr") {
        parse_type();
      } else if (key == "shape") {
        parse_shape();
      } else {
        header_.fortran_order = accept("True");
        if (!header_.fortran_order) expect("False");
      }
      accept(",");
    }
    if (!missing.empty()) malformed();
    return header_;
  }

 private:
  [[noreturn]] static void malformed() { fail("the .npy header is malformed"); }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n"))); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  std::string_view quoted() {
    const bool single = accept("'");
    if (!single) expect("\"");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_type() {
    if (accept("[")) fail("the array has a structured dtype; only arrays of numbers and bools can be read");
    const std::string_view description = quoted();
    header_.big_endian = description.starts_with('>');
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kTypeCodes, code);
    if (found != kTypeCodes.end()) {
      header_.dtype = static_cast<DType>(found - kTypeCodes.begin());
    } else if (code.starts_with('O')) {
      fail("the array holds pickled Python objects; only arrays of numbers and bools can be read");
    } else {
      fail("the array's dtype '{}' is not a bool, an integer or a float of up to 64 bits", description);
    }
  }

  void parse_shape() {
    expect("(");
    while (!accept(")")) {
      if (header_.shape.size() == kMaxFileRank) fail("the array has more than {} dimensions", kMaxFileRank);
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{}) malformed();
      rest_.remove_prefix(end - rest_.data());
      header_.shape.push_back(extent);
      accept("L");  // Python 2 marked long integers.
      accept(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

void swap_bytes(const NDArray& tensor) {
  const size_t width = size_of(tensor.dtype());
  auto* bytes = tensor.data_as<std::byte>();
  for (size_t at = 0; at < tensor.bytes(); at += width) std::reverse(bytes + at, bytes + at + width);
}

/// Reorders elements that lie with the first axis varying fastest.
NDArray from_fortran_order(const NDArray& stored) {
  const std::span<const int64_t> shape = stored.shape();
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  return gather_strided(stored.dtype(), shape, strides, stored.data());
}

}  // namespace

NDArray parse_npy(const ByteSource& read, size_t size) {
  const auto take = [&](size_t bytes) {
    if (bytes > size) fail("the file ends inside its .npy header");
    size -= bytes;
    std::string text(bytes, '\0');
    read(text.data(), bytes);
    return text;
  };
  const std::string magic = take(std::min(size, kMagic.size()));
  if (magic.starts_with("PK")) fail("this is a .npz archive, not a .npy file");
  if (magic != kMagic) fail("this is not a .npy file");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) fail("this .npy file has version {}; versions 1 to 3 can be read", version);
  const std::string length_bytes = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxHeaderBytes)
    fail("the .npy header claims {} bytes; the limit is {}", length, kMaxHeaderBytes);

  const Header header = HeaderParser(take(length)).parse();
  check_tensor_bytes(header.dtype, header.shape, size);
  NDArray tensor = NDArray::empty(header.dtype, header.shape);
  read(tensor.data(), tensor.bytes());
  if (header.big_endian) swap_bytes(tensor);
  normalize_bools(tensor);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string npy_header(const NDArray& tensor) {
  if (tensor.shape().size() > kMaxFileRank) fail("a .npy file holds at most {} dimensions", kMaxFileRank);
  std::string dict = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}", size_of(tensor.dtype()) == 1 ? '|' : '<',
      kTypeCodes.at(static_cast<size_t>(tensor.dtype())), format_shape(tensor.shape()));
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr size_t kPreamble = kMagic.size() + 4;
  dict.append(63 - ((kPreamble + dict.size()) % 64), ' ').push_back('\n');
  return std::string(kMagic) +
         std::string{1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)} + dict;
}

}  // namespace relay
