#include <algorithm>
#include <chrono>
#include <filesystem>

#include "compiler/driver/listing.h"
#include "compiler/text/print.h"
#include "runtime/file.h"
#include "runtime/tensor_file.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relayc/commands.h"
#include "tools/cli/relayc/progress.h"

namespace relay {
namespace {

using compiler::Module;

std::string time_line(std::string_view stage, double seconds) {
  return fmt::format("{:<16}{:9.1f} ms\n", stage, seconds * 1000);
}

/// A listing that goes to a file gets another beside it, so that it can be compiled again.
compiler::ListedWeights listed_weights(const BuildOptions& options) {
  using Place = compiler::ListedWeights::Place;
  if (options.with_weights) return {Place::InText};
  const bool is_stream = options.output.empty() || options.output.starts_with("/dev/") ||
                         std::filesystem::is_other(std::filesystem::path(options.output));
  return {is_stream ? Place::LeftOut : Place::SideFile, options.output + ".weights.npz"};
}

}  // namespace

Module load_model(const ModelOptions& model) {
  Module module = compiler::load_file(model.path, model.load);
  compiler::NamedTensors tensors;
  for (const std::string& path : model.params) {
    for (NamedTensor& named : read_tensors(path)) {
      if (!tensors.emplace(named.name, std::move(named.tensor)).second)
        fail("{}: the tensor {:?} is given twice", path, named.name);
    }
  }
  const std::vector<std::string> unused = compiler::bind_to_main(module, tensors);
  if (!unused.empty()) {
    note(fmt::format(
        "relayc: warning: {} of the tensors in --params, such as {:?}, name no parameter of @main\n",
        unused.size(), unused[0]));
  }
  compiler::add_stream_to_main(module, model.state, model.cache);
  return module;
}

void build_command(const ModelOptions& model, BuildOptions options) {
  ProgressLine progress;
  options.compile.after_pass = [&](std::string_view pass, const Module& module, double seconds) {
    if (options.time_passes) progress.note(time_line(pass, seconds));
    if (std::ranges::count(options.print_ir_after, pass) == 0) return;
    progress.note(
        fmt::format("// after {}\n{}", pass, compiler::print_after_pass(module, options.compile.targets[0])));
  };
  options.compile.warn = [&](const std::string& sentence) {
    progress.note("relayc: warning: " + sentence + "\n");
  };
  const auto stage = [&](std::string_view name, std::string_view activity,
                         const std::function<void()>& work) {
    progress.set_activity(activity);
    const auto start = std::chrono::steady_clock::now();
    work();
    progress.set_activity({});
    if (options.time_passes)
      note(time_line(name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()));
  };
  const auto deliver = [&](const std::string& text) {
    progress.set_activity({});
    options.output.empty() ? print(text) : write_file(options.output, text);
  };

  if (options.emit == "relay") {
    const bool as_written = model.params.empty() && model.load.input_shapes.empty() &&
                            model.load.dims.empty() && model.load.outputs.empty() && model.state.empty();
    return deliver(as_written ? compiler::print_source(model.path, listed_weights(options))
                              : compiler::print_module(load_model(model), listed_weights(options)));
  }
  Module module;
  stage("load", "reading the model", [&] { module = load_model(model); });
  prepare_records(module, options);
  if (!options.check_with.empty()) {
    check_precision(module, options);
    if (options.output.empty() && options.emit.empty()) return;
  }
  // Only now: tuning and checking compile too, and report for themselves.
  options.compile.before_pass = [&](std::string_view pass) {
    progress.set_activity(pass == "generate" ? "generating kernels"
                                             : fmt::format("running the pass {}", pass));
  };
  if (!options.emit.empty())
    return deliver(
        compiler::listing(std::move(module), options.emit, options.compile, listed_weights(options)));
  if (std::ranges::none_of(module.functions, &compiler::Function::exported)) {
    fail("{} defines no function that could be called\n  define @main, with a type for each parameter",
         model.path);
  }
  const Program program = compiler::compile(std::move(module), options.compile);
  stage("write", "writing the file", [&] { save_program(program, options.output); });
}

}  // namespace relay
