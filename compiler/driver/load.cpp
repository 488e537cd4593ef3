#include "compiler/driver/load.h"

#include <charconv>
#include <variant>

#include "compiler/driver/added_outputs.h"
#include "compiler/onnx/import.h"
#include "compiler/passes/check_scales.h"
#include "compiler/passes/check_slices.h"
#include "compiler/passes/streams.h"
#include "compiler/passes/widen_floats.h"
#include "compiler/text/parse.h"
#include "compiler/types/infer.h"
#include "runtime/file.h"
#include "runtime/float_mode.h"

namespace relay::compiler {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

Shape parse_sizes(std::string_view list, std::string_view input) {
  Shape shape;
  while (!trim(list, kSpace).empty()) {
    const size_t comma = std::min(list.find(','), list.size());
    const std::string_view item = trim(list.substr(0, comma), kSpace);
    list.remove_prefix(std::min(comma + 1, list.size()));
    int64_t size = -1;
    const bool is_number = std::from_chars(item.begin(), item.end(), size).ptr == item.end() && size >= 0;
    if (!is_number && item != "?") fail("a size of {} must be a whole number or ?, not '{}'", input, item);
    shape.push_back(is_number ? Dim(size) : Dim::any());
  }
  return shape;
}

Module parse(std::string text, const std::string& name) {
  const auto import_model = [](Module& module, const std::string& path, const std::string& function,
                               const std::vector<std::string>& state) {
    const FunctionId model =
        import_onnx_file(module, function, path, load_bytes(path), {.is_exported = false});
    if (state.empty()) return std::vector{model};
    const StreamStarters starters = add_stream(module, model, state, function + "_", DType::Float32);
    return std::vector{model, starters.start, starters.start_from};
  };
  return parse_module(std::move(text), name, {import_model});
}

OnnxOptions onnx_options(const LoadOptions& options) {
  return {.input_shapes = options.input_shapes,
          .dims = options.dims,
          .outputs = options.outputs,
          .overrides = options.overrides,
          .description = options.description};
}

/// An ONNX file starts with the tag of its `ir_version`, a control character with which no text starts.
bool is_onnx(const std::string& path, std::string_view contents) {
  return has_extension(path, ".onnx") || contents.starts_with('\x08');
}

/// The file's text, or its model if it is ONNX. It may be a pipe, which can be read only once.
std::variant<std::string, Module> read_source(const std::string& path, const LoadOptions& options) {
  if (has_extension(path, ".rvm")) fail("{} is already compiled\n  run it with `relay-vm run`", path);
  Ref<Storage> file = load_bytes(path);
  if (const std::string_view contents = as_text(*file); !is_onnx(path, contents)) {
    refuse_mistaken_file(path, contents);
    return std::string(contents);
  }
  Module module;
  import_onnx_file(module, "main", path, std::move(file), onnx_options(options));
  widen_short_floats(module);
  return module;
}

}  // namespace

Module load_file(const std::string& path, const LoadOptions& options) {
  const StandardFloatMode float_mode;
  auto source = read_source(path, options);
  if (auto* text = std::get_if<std::string>(&source)) return load_relay_text(std::move(*text), path, options);
  return std::get<Module>(std::move(source));
}

Module load_relay_text(std::string text, const std::string& name, const LoadOptions& options) {
  const StandardFloatMode float_mode;
  Module parsed = parse(std::move(text), name);
  const auto added = options.outputs.empty() ? std::vector<std::string>()
                                             : pair_result_with_variables(parsed, options.outputs);
  Module module = infer_types(parsed, {{options.input_shapes.begin(), options.input_shapes.end()},
                                       {options.dims.begin(), options.dims.end()}});
  if (!added.empty()) name_added_outputs(module, added);
  check_written_slices(module);
  check_scales(module);
  widen_short_floats(module);
  return module;
}

Module load_onnx_bytes(std::string_view bytes, const LoadOptions& options) {
  const StandardFloatMode float_mode;
  Module module;
  import_onnx_bytes(module, "main", bytes, onnx_options(options));
  widen_short_floats(module);
  return module;
}

std::string print_source(const std::string& path, const ListedWeights& weights) {
  const StandardFloatMode float_mode;
  auto source = read_source(path, {});
  if (const auto* imported = std::get_if<Module>(&source)) return print_module(*imported, weights);
  const Module parsed = parse(std::get<std::string>(std::move(source)), path);
  infer_types(parsed);  // Only a well-typed program is printed.
  return print_module(parsed, weights);
}

std::vector<std::string> bind_to_main(Module& module, const NamedTensors& tensors) {
  const StandardFloatMode float_mode;
  if (tensors.empty()) return {};
  const auto entry = module.find_function("main");
  if (!entry) fail("there is no @main whose parameters could be bound");
  std::vector<std::string> unused = bind_parameters(module, *entry, tensors);
  check_scales(module);
  if (unused.size() < tensors.size()) return unused;
  std::string names;
  const Function& main = module.functions[*entry];
  for (size_t i = 0; i < std::min<size_t>(main.parameters.size(), 5); ++i) {
    names += (i == 0 ? "" : ", ") + main.values[main.parameters[i].value.id].name;
  }
  fail("none of the {} tensors to bind, such as {:?}, names a parameter of @main\n  its parameters are: {}{}",
       tensors.size(), unused[0], names.empty() ? "none" : names, main.parameters.size() > 5 ? ", ..." : "");
}

void add_stream_to_main(Module& module, const std::vector<std::string>& state, const std::string& cache) {
  const StandardFloatMode float_mode;
  if (state.empty() && cache != "float32") fail("a {} cache needs a state", cache);
  if (state.empty()) return;
  const auto entry = module.find_function("main");
  if (!entry) fail("there is no @main whose inputs could be state");
  const DType cache_type = cache == "float16" ? DType::Float16 : DType::Float32;
  export_stream(module, add_stream(module, *entry, state, "", cache_type));
}

void parse_input_shapes(std::string_view text, std::map<std::string, Shape>& shapes) {
  constexpr std::string_view kSeparators = " \t\r\n,;";
  for (text = trim(text, kSeparators); !text.empty(); text = trim(text, kSeparators)) {
    // A name may hold colons itself, as in "input:0".
    const size_t open = text.find('[');
    const size_t close = text.find(']', open);
    const std::string_view head = trim(text.substr(0, open), kSpace);
    if (close == std::string_view::npos || head.size() < 2 || head.back() != ':') {
      fail("expected NAME:[SIZES], such as x:[1,3,224,224], not '{}'", text);
    }
    const std::string name(trim(head.substr(0, head.size() - 1), kSpace));
    if (!shapes.emplace(name, parse_sizes(text.substr(open + 1, close - open - 1), name)).second) {
      fail("the shape of {} is given twice", name);
    }
    text.remove_prefix(close + 1);
  }
}

}  // namespace relay::compiler
