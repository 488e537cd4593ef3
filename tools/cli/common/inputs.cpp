#include "tools/cli/common/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tensor_file.h"
#include "runtime/wording.h"
#include "tools/cli/common/fill.h"
#include "tools/cli/common/json_input.h"
#include "vm/check_arguments.h"

namespace relay {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// The literal as JSON, or nothing if it cannot be one. Relay's and Python's words are allowed on their own.
std::optional<std::string> as_json_literal(const std::string& text) {
  if (text == "True" || text == "true") return "true";
  if (text == "False" || text == "false") return "false";
  if (text == "nan" || text == "inf" || text == "-inf") return '"' + text + '"';
  const bool is_number = !text.empty() && text.find_first_not_of(" +-.0123456789eE") == std::string::npos;
  if (is_number || text.find_first_of("[{\"") == 0) return text;
  return std::nullopt;
}

ObjectRef read_file_by_contents(const std::string& path, const TypeTable& types, TypeId type) {
  const Ref<Storage> file = load_bytes(path);
  refuse_mistaken_file(path, as_text(*file));
  try {
    if (as_text(*file).starts_with("\x93NUMPY")) return parse_npy(as_text(*file));
    return parse_json_value(as_text(*file), types, type);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

std::string first_few(std::span<const std::string> items) {
  constexpr size_t kShown = 12;
  if (items.size() <= kShown) return list_or_none(items);
  return fmt::format("{} and {} more", comma_separated(items.first(kShown)), items.size() - kShown);
}

class InputReader {
 public:
  InputReader(const TypeTable& types, const Signature& signature, std::string_view callee)
      : types_(types), signature_(signature), callee_(callee), arguments_(signature.parameters.size()) {
    for (size_t i = 0; i < arguments_.size(); ++i) index_of_.emplace(signature.parameters[i].name, i);
  }

  /// Named inputs come first, archives supply what those do not, and the rest take the places that are left.
  std::vector<ObjectRef> read(const InputOptions& options) && {
    std::vector<std::string> archives;
    std::vector<std::string> positional;
    for (const std::string& input : options.inputs) {
      if (!read_named(input)) (holds_named_tensors(input) ? archives : positional).push_back(input);
    }
    const std::vector<ObjectRef> named = arguments_;
    for (const std::string& path : archives) read_archive(path, named);
    read_positional(positional);
    if (options.fill != Fill::Nothing) fill_arguments(arguments_, options, types_, signature_);
    check_none_missing();
    check_arguments(types_, signature_, callee_, arguments_);
    return std::move(arguments_);
  }

 private:
  template <typename... Args>
  [[noreturn]] void fail_with_signature(fmt::format_string<Args...> format, Args&&... args) const {
    fail("{}\n  its signature is {}{}", fmt::format(format, std::forward<Args>(args)...), callee_,
         to_string(types_, signature_));
  }

  /// False if `input` has no "NAME=". Names and paths may both contain '='.
  bool read_named(const std::string& input) {
    for (size_t end = input.find('='); end != std::string::npos; end = input.find('=', end + 1)) {
      auto found = index_of_.find(input.substr(0, end));
      if (found == index_of_.end() && input.starts_with('%'))
        found = index_of_.find(input.substr(1, end - 1));
      if (found == index_of_.end()) continue;
      if (arguments_[found->second]) fail("%{} is given twice", found->first);
      read_argument(found->second, input.substr(end + 1));
      return true;
    }
    if (const size_t end = input.find('='); end != std::string::npos && !exists(input)) {
      fail_with_signature("{} has no input named '{}'", callee_, input.substr(0, end));
    }
    return false;
  }

  void read_argument(size_t index, const std::string& source) {
    const Parameter& parameter = signature_.parameters[index];
    try {
      if (holds_named_tensors(source)) {
        const std::vector<NamedTensor> found =
            read_tensors(source, [&](const std::string& name) { return name == parameter.name; });
        if (found.empty()) fail("{} has no tensor named '{}'", source, parameter.name);
        arguments_[index] = found.front().tensor;
      } else {
        arguments_[index] = read_value(source, types_, parameter.type);
      }
    } catch (const Error& error) {
      fail("input %{}: {}", parameter.name, error.what());
    }
  }

  void read_archive(const std::string& path, const std::vector<ObjectRef>& named) {
    std::vector<std::string> names;
    const auto wanted = [&](const std::string& name) {
      names.push_back(name);
      return index_of_.contains(name);
    };
    const std::vector<NamedTensor> tensors = read_tensors(path, wanted);
    if (tensors.empty() && !arguments_.empty()) {
      fail_with_signature("no tensor in {} is named after an input of {}; it holds {}", path, callee_,
                          first_few(names));
    }
    for (const auto& [name, tensor] : tensors) {
      const size_t index = index_of_.at(name);
      if (named[index]) continue;
      if (arguments_[index]) fail("%{} is given twice, the second time by {}", name, path);
      arguments_[index] = tensor;
    }
  }

  void read_positional(const std::vector<std::string>& sources) {
    const auto is_given = [](const ObjectRef& argument) { return static_cast<bool>(argument); };
    const size_t given = std::ranges::count_if(arguments_, is_given) + sources.size();
    if (given > arguments_.size()) {
      fail_with_signature("{} takes {}, but got {}", callee_, count_of(arguments_.size(), "input"), given);
    }
    size_t index = 0;
    for (const std::string& source : sources) {
      while (arguments_[index]) ++index;
      read_argument(index, source);
    }
  }

  void check_none_missing() const {
    std::vector<std::string> missing;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const Parameter& parameter = signature_.parameters[i];
      if (!arguments_[i])
        missing.push_back(fmt::format("%{}: {}", parameter.name, to_string(types_, parameter.type)));
    }
    if (missing.empty()) return;
    fail(
        "{} takes {}, but got {}\n  missing: {}\n  give each with -i, or have --fill "
        "zeros|ones|random make it up",
        callee_, count_of(arguments_.size(), "input"), arguments_.size() - missing.size(),
        first_few(missing));
  }

  const TypeTable& types_;
  const Signature& signature_;
  std::string_view callee_;
  std::vector<ObjectRef> arguments_;
  std::unordered_map<std::string, size_t> index_of_;
};

}  // namespace

ObjectRef read_value(const std::string& source, const TypeTable& types, TypeId type) {
  if (has_extension(source, ".npy")) return read_npy(source);
  if (!has_extension(source, ".json")) {
    if (const std::optional<std::string> literal = as_json_literal(source))
      return parse_json_value(*literal, types, type);
    if (!exists(source)) fail("'{}' is neither a file nor a literal such as 3, true or [1.5,2]", source);
  }
  return read_file_by_contents(source, types, type);
}

std::vector<ObjectRef> read_inputs(const InputOptions& options, const TypeTable& types,
                                   const Signature& signature, std::string_view callee) {
  return InputReader(types, signature, callee).read(options);
}

}  // namespace relay
