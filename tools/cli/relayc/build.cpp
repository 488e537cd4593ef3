#include <algorithm>
#include <chrono>

#include "compiler/driver/listing.h"
#include "compiler/text/print.h"
#include "runtime/file.h"
#include "runtime/tensor_file.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relayc/commands.h"

namespace relay {
namespace {

using compiler::Module;

void report_time(std::string_view stage, double seconds) {
  note(fmt::format("{:<16}{:9.1f} ms\n", stage, seconds * 1000));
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
  options.compile.after_pass = [&](std::string_view pass, const Module& module, double seconds) {
    if (options.time_passes) report_time(pass, seconds);
    if (std::ranges::count(options.print_ir_after, pass) == 0) return;
    note(
        fmt::format("// after {}\n{}", pass, compiler::print_after_pass(module, options.compile.targets[0])));
  };
  options.compile.warn = [](const std::string& sentence) { note("relayc: warning: " + sentence + "\n"); };
  const auto stage = [&](std::string_view name, const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    if (options.time_passes)
      report_time(name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  };
  const auto deliver = [&](const std::string& text) {
    options.output.empty() ? print(text) : write_file(options.output, text);
  };

  if (options.emit == "relay") {
    const bool as_written = model.params.empty() && model.load.input_shapes.empty() &&
                            model.load.dims.empty() && model.state.empty();
    return deliver(as_written ? compiler::print_source(model.path)
                              : compiler::print_module(load_model(model)));
  }
  Module module;
  stage("load", [&] { module = load_model(model); });
  prepare_records(module, options);
  if (!options.check_with.empty()) {
    check_precision(module, options);
    if (options.output.empty() && options.emit.empty()) return;
  }
  if (!options.emit.empty())
    return deliver(compiler::listing(std::move(module), options.emit, options.compile));
  if (std::ranges::none_of(module.functions, &compiler::Function::exported)) {
    fail("{} defines no function that could be called\n  define @main, with a type for each parameter",
         model.path);
  }
  const Program program = compiler::compile(std::move(module), options.compile);
  stage("write", [&] { save_program(program, options.output); });
}

}  // namespace relay
