// The bytes here follow each format's specification. tests/e2e checks the same readers against NumPy.

#include "runtime/tensor_file.h"

#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

template <typename... Values>
std::string bytes_of(Values... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

std::string npy(const std::string& dict, const std::string& data) {
  return "\x93NUMPY\1\0"s + bytes_of(static_cast<uint16_t>(dict.size())) + dict + data;
}

std::string record(DLDataType type, int64_t length, const std::string& data) {
  return bytes_of(uint64_t{0xDD5E40F096B4A13F}, uint64_t{0}, 1, 0, 1, type, length, data.size()) + data;
}

const std::string kParams = bytes_of(uint64_t{0xF7E58D4F05049CB7}, uint64_t{0}, uint64_t{2}, uint64_t{1}) +
                            "w" + bytes_of(uint64_t{4}) + "mask" + bytes_of(uint64_t{2}) +
                            record({kDLFloat, 32, 1}, 2, bytes_of(1.5F, -2.0F)) +
                            record({kDLUInt, 1, 1}, 2, "\0\1"s);

std::string safetensors(const std::string& header, const std::string& data) {
  return bytes_of(header.size()) + header + data;
}

const std::string kSafetensors =
    safetensors(R"({"__metadata__":{"format":"pt"},"b":{"dtype":"BF16","shape":[1],"data_offsets":[4,6]},)"
                R"("a":{"dtype":"I32","shape":[],"data_offsets":[0,4]}})",
                bytes_of(-7, uint16_t{0x3f80}));

TEST(Npy, IsReadInEitherAxisOrderAndByteOrder) {
  const NDArray tensor = parse_npy(
      npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\1\0"s));
  EXPECT_EQ(type_of(tensor), "Tensor[(2, 3), int16]");
  EXPECT_THAT(elements_of<int16_t>(tensor), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST(Npy, BoolsBecomeZeroOrOne) {
  const NDArray tensor = parse_npy(npy("{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}", "\0\xff"s));
  EXPECT_THAT(elements_of<uint8_t>(tensor), ElementsAre(0, 1));
}

TEST(Npy, ThatCannotBeReadSaysWhy) {
  const auto refusal = [](const std::string& type, const std::string& shape) {
    return error_from([&] {
      parse_npy(npy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}", "1234"));
    });
  };
  EXPECT_THAT(refusal("'<f4'", "(1000000000000,)"),
              HasSubstr("takes 4000000000000 bytes, but the file has 4"));
  EXPECT_THAT(refusal("'<f4'", "(4294967296, 4294967296)"), HasSubstr("too large"));
  EXPECT_THAT(refusal("'<c8'", "()"), HasSubstr("'<c8'"));
  EXPECT_THAT(refusal("'|O'", "()"), HasSubstr("pickled"));
  EXPECT_THAT(refusal("[('a', '<f4')]", "()"), HasSubstr("structured"));
  EXPECT_THAT(refusal("'<f4'", "(x,)"), HasSubstr("malformed"));
}

TEST(Npz, KeepsNamesOrderAndEveryElementType) {
  const TemporaryFolder folder;
  std::vector<NamedTensor> written;
  for (int type = kDTypeCount - 1; type >= 0; --type) {
    const NDArray tensor = NDArray::zeros(static_cast<DType>(type), {type % 3, 2});
    std::memset(tensor.data(), 1, tensor.bytes());
    written.push_back({"层/../" + std::to_string(type), tensor});
  }
  write_npz(folder.path("all.NPZ"), written);
  const std::vector<NamedTensor> read = read_tensors(folder.path("all.NPZ"));
  ASSERT_EQ(read.size(), written.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, written[i].name);
    ASSERT_EQ(type_of(read[i].tensor), type_of(written[i].tensor));
    EXPECT_EQ(std::memcmp(read[i].tensor.data(), written[i].tensor.data(), read[i].tensor.bytes()), 0);
  }
  write_npz(folder.path("none.npz"), {});
  EXPECT_TRUE(read_tensors(folder.path("none.npz")).empty());
}

TEST(Npz, WithADamagedElementIsRefused) {
  const TemporaryFolder folder;
  write_npz(folder.path("a.npz"),
            std::vector<NamedTensor>{{"x", tensor_of<char>(DType::Int8, {3}, {'a', 'b', 'c'})}});
  std::string bytes = read_file(folder.path("a.npz"));
  bytes[bytes.find("abc")] = 'z';
  EXPECT_THAT(error_from([&] { read_tensors(folder.write("a.npz", bytes)); }),
              HasSubstr("a.npz: 'x': the entry is damaged"));
}

TEST(Params, HoldFloatsAndOneBitBools) {
  const TemporaryFolder folder;
  const std::vector<NamedTensor> tensors = read_tensors(folder.write("m.params", kParams));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(tensors[0].name, "w");
  EXPECT_THAT(elements_of<float>(tensors[0].tensor), ElementsAre(1.5F, -2.0F));
  EXPECT_EQ(type_of(tensors[1].tensor), "Tensor[(2,), bool]");
}

TEST(Params, RecordsAreTakenFromTheFrontOfTheirBytes) {
  const std::string text = record({kDLInt, 8, 1}, 2, "\3\4") + "rest";
  std::string_view bytes = text;
  EXPECT_THAT(elements_of<int8_t>(read_tensor_record(bytes)), ElementsAre(3, 4));
  EXPECT_EQ(bytes, "rest");
}

TEST(Safetensors, AreReadByTheirOffsets) {
  const TemporaryFolder folder;
  const std::vector<NamedTensor> tensors = read_tensors(folder.write("m.safetensors", kSafetensors));
  ASSERT_EQ(tensors.size(), 2U);
  EXPECT_EQ(type_of(tensors[0].tensor), "Tensor[(1,), bfloat16]");
  EXPECT_THAT(elements_of<uint16_t>(tensors[0].tensor), ElementsAre(0x3f80));
  EXPECT_THAT(elements_of<int32_t>(tensors[1].tensor), ElementsAre(-7));
}

TEST(Safetensors, CannotHoldMoreThanTheirData) {
  const TemporaryFolder folder;
  const std::string entry = R"({"dtype":"BOOL","shape":[2],"data_offsets":[0,2]})";
  const std::string file = safetensors(R"({"a":)" + entry + R"(,"b":)" + entry + "}", "\1\1");
  EXPECT_THAT(error_from([&] { read_tensors(folder.write("m.safetensors", file)); }),
              HasSubstr("'b': the tensors overlap"));
}

TEST(TensorFiles, AreRefusedWhenCutShortAndSurviveAnyChangedByte) {
  const TemporaryFolder folder;
  write_npz(folder.path("m.npz"), read_tensors(folder.write("m.params", kParams)));
  const std::pair<std::string, std::string> files[] = {
      {"m.params", kParams}, {"m.safetensors", kSafetensors}, {"m.npz", read_file(folder.path("m.npz"))}};
  for (const auto& [name, whole] : files) {
    for (size_t at = 0; at < whole.size(); ++at) {
      EXPECT_THROW(read_tensors(folder.write(name, whole.substr(0, at))), Error) << name << " cut at " << at;
      std::string changed = whole;
      changed[at] = static_cast<char>(~changed[at]);
      const std::string path = folder.write(name, changed);
      EXPECT_NO_THROW(error_from([&] { read_tensors(path); })) << name << " changed at " << at;
    }
  }
}

}  // namespace
}  // namespace relay::test
