#include "tools/cli/common/results.h"

#include <unordered_set>

#include "runtime/error.h"
#include "runtime/file.h"
#include "tools/cli/common/console.h"
#include "tools/cli/common/expect.h"
#include "vm/outputs.h"
#include "vm/value_text.h"
#include "vm/value_walk.h"

namespace relay {
namespace {

std::vector<NDArray> tensors_in(const ObjectRef& value) {
  struct Collector final : ValueVisitor {
    std::vector<NDArray> tensors;
    void tensor(const NDArray& tensor) override { tensors.push_back(tensor); }
    void function() override { fail("the result holds a function, which a file of tensors cannot"); }
    void cycle() override { fail("the result holds a reference to itself, which a file of tensors cannot"); }
    void open(const ObjectRef& /*container*/) override {}
  } collector;
  walk_value(value, collector);
  return std::move(collector.tensors);
}

void print_result(const ObjectRef& result, const TypeTable& types, const Signature& signature) {
  if (signature.output_names.empty()) return write_readable_value(result, types, print);
  const std::span<const ObjectRef> parts = output_values(result, signature);
  for (size_t i = 0; i < parts.size(); ++i) {
    print(output_name(signature, i) + ": ");
    write_readable_value(parts[i], types, print);
  }
}

void write_result(const ObjectRef& result, const std::string& path, const TypeTable& types,
                  const Signature& signature) {
  if (has_extension(path, ".npz")) return write_npz(path, result_tensors(result, signature));
  if (has_extension(path, ".npy")) {
    const std::vector<NDArray> tensors = tensors_in(result);
    if (tensors.size() != 1) {
      fail("{} can hold one tensor, but the result has {}\n  write it to a .npz or .json file", path,
           tensors.size());
    }
    return write_npy(path, tensors.front());
  }
  OutputFile file(path);
  write_json_value(result, types, [&](std::string_view text) { file.write(text); });
  file.commit();
}

}  // namespace

bool is_result_path(std::string_view path) {
  return has_extension(path, ".npz") || has_extension(path, ".npy") || has_extension(path, ".json") ||
         path == "/dev/stdout";
}

std::vector<NamedTensor> result_tensors(const ObjectRef& result, const Signature& signature) {
  std::vector<NamedTensor> named;
  std::unordered_set<std::string> taken;
  const auto add = [&](std::string name, const NDArray& tensor) {
    // ONNX lets a model list one output twice.
    while (!taken.insert(name).second) name += fmt::format("_{}", named.size());
    named.push_back({std::move(name), tensor});
  };
  const auto add_numbered = [&](const std::string& stem, const ObjectRef& value) {
    int number = 0;
    for (const NDArray& tensor : tensors_in(value)) add(fmt::format("{}_{}", stem, number++), tensor);
  };
  if (signature.output_names.empty()) {
    add_numbered("output", result);
    return named;
  }
  const std::span<const ObjectRef> parts = output_values(result, signature);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].is<NDArray>()) {
      add(output_name(signature, i), NDArray(parts[i]));
    } else {
      add_numbered(output_name(signature, i), parts[i]);
    }
  }
  return named;
}

void deliver_result(const ObjectRef& result, const ResultOptions& options, const TypeTable& types,
                    const Signature& signature) {
  // The comparison comes first, since the output may replace the expected file.
  std::exception_ptr mismatch;
  try {
    if (!options.expected.empty()) check_expected(result, options, types, signature);
  } catch (const Error&) {
    mismatch = std::current_exception();
  }
  if (options.output.empty()) {
    print_result(result, types, signature);
  } else {
    write_result(result, options.output, types, signature);
  }
  if (mismatch) std::rethrow_exception(mismatch);
  if (!options.expected.empty()) note(fmt::format("the result matches {}\n", options.expected));
}

}  // namespace relay
