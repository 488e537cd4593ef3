#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/ndarray.h"

namespace relay::test {

/// The message of the Error that `action` throws.
template <typename Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

template <typename T>
NDArray tensor_of(DType dtype, const std::vector<int64_t>& shape, const std::vector<T>& values) {
  ensure(element_count(shape) == std::ssize(values) && sizeof(T) == size_of(dtype), "the values do not fit");
  return NDArray::copy_of(dtype, shape, values.data());
}

template <typename T>
std::vector<T> elements_of(const ObjectRef& value) {
  const NDArray tensor(value);
  return {tensor.data_as<T>(), tensor.data_as<T>() + tensor.size()};
}

inline std::string type_of(const NDArray& tensor) {
  return format_tensor_type(tensor.dtype(), tensor.shape());
}

/// A folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(testing::TempDir() + "relay-XXXXXX") {
    ensure(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder");
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path(const std::string& name = "") const { return path_ + "/" + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    write_file(path(name), contents);
    return path(name);
  }

 private:
  std::string path_;
};

}  // namespace relay::test
