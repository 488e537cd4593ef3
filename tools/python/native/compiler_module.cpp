// The extension _compiler: everything that needs LLVM or protobuf.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "compiler/bytecode/signatures.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/listing.h"
#include "compiler/driver/load.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/support/cancellation.h"
#include "runtime/read_watch.h"
#include "tools/python/native/digest.h"
#include "tools/python/native/export_module.h"
#include "tools/python/native/gil.h"
#include "tools/python/native/onnx_details.h"
#include "vm/check_arguments.h"

namespace relay::python {
namespace {

using compiler::CompileOptions;
using compiler::Module;

class InterpreterEngine final : public Engine {
 public:
  InterpreterEngine(Module module, const RunOptions& options)
      : module_(std::move(module)), interpreter_(module_, options) {
    compiler::SignatureBuilder signatures(module_);
    for (uint32_t index = 0; index < module_.functions.size(); ++index) {
      const compiler::Function& function = module_.functions[index];
      if (function.exported)
        interface.functions.push_back({index, function.name, signatures.signature_of(function)});
    }
    types_ = std::move(signatures).finish();
    interface.types = &types_;
  }

  ObjectRef call(uint32_t function, std::span<const ObjectRef> arguments) override {
    const auto callee = std::ranges::find(interface.functions, function, &Interface::Function::index);
    check_arguments(types_, callee->signature, "@" + callee->name, arguments);
    return interpreter_.call(static_cast<compiler::FunctionId>(function), arguments);
  }

  ObjectRef call_closure(const ObjectRef& closure, TypeId type,
                         std::span<const ObjectRef> arguments) override {
    check_arguments(types_, signature_of(types_, type), "the closure", arguments);
    return interpreter_.call_closure(closure, arguments);
  }

  void cancel() noexcept override { interpreter_.cancel(); }
  int threads() const override { return 1; }

  Interface interface;

 private:
  const Module module_;
  TypeTable types_;
  compiler::Interpreter interpreter_;
};

/// Lets one thread end another's work in the compiler.
struct Cancellation {
  std::atomic<bool> requested = false;
  /// The pass that is running, for that thread to show. Their names are literals.
  std::atomic<const char*> pass = "";
};

/// Work that needs no GIL, and may be cancelled.
class CompilerWork {
 public:
  explicit CompilerWork(const Cancellation& cancellation) : cancellable_(cancellation.requested) {}

 private:
  compiler::CancellationScope cancellable_;
  WithoutGil released_;
};

/// `form` says what `source` holds: a "path", Relay "text", or an "onnx" model.
Module load_source(const std::string& form, std::string_view source, const compiler::LoadOptions& options,
                   const Cancellation& cancellation) {
  const CompilerWork work(cancellation);
  if (form == "path") return compiler::load_file(std::string(source), options);
  if (form == "text") return compiler::load_relay_text(std::string(source), "<text>", options);
  return compiler::load_onnx_bytes(source, options);
}

/// The module; the path and digest of each file that was read; and an ONNX model's description, or None.
nb::tuple load(const std::string& form, const nb::bytes& source, const std::string& input_shapes,
               const nb::dict& dims, const std::vector<std::string>& outputs, const nb::dict& overrides,
               const Cancellation& cancellation) {
  compiler::onnx::Description description;
  compiler::LoadOptions options{
      .outputs = outputs, .overrides = to_overrides(overrides), .description = &description};
  compiler::parse_input_shapes(input_shapes, options.input_shapes);
  for (const auto [name, size] : dims) options.dims[nb::cast<std::string>(name)] = nb::cast<int64_t>(size);
  std::vector<std::pair<std::string, std::string>> files;
  const ReadWatch watch([&](const std::string& path, std::string_view contents) {
    Digest digest;
    digest.update(contents);
    files.emplace_back(path, digest.hex());
  });
  Module module = load_source(form, {source.c_str(), source.size()}, options, cancellation);
  const auto describe_file = [](const auto& file) {
    return nb::make_tuple(nb::bytes(file.first.data(), file.first.size()), file.second);
  };
  // An ONNX model that loads has outputs.
  return nb::make_tuple(std::move(module), list_of(files, describe_file),
                        description.outputs.empty() ? nb::none() : nb::object(describe(description)));
}

/// With `copy`, the module does not share the tensors' memory.
nb::list bind(Module& module, const nb::dict& tensors, bool copy, const Cancellation& cancellation) {
  compiler::NamedTensors named;
  for (const auto [name, tensor] : tensors) {
    const NDArray given(nb::cast<ObjectRef>(tensor));
    named.emplace(nb::cast<std::string>(name), copy ? given.clone() : given);
  }
  std::vector<std::string> unused;
  {
    const CompilerWork work(cancellation);
    unused = compiler::bind_to_main(module, named);
  }
  return list_of(unused, text);
}

void add_stream(Module& module, const std::vector<std::string>& state, const std::string& cache,
                const Cancellation& cancellation) {
  const CompilerWork work(cancellation);
  compiler::add_stream_to_main(module, state, cache);
}

CompileOptions compile_options(const std::string& target, int level, const std::string& weights,
                               const std::string& compute, const std::vector<std::string>& keep_float,
                               const std::vector<std::string>& print_ir_after, bool time_passes) {
  CompileOptions options;
  options.targets = compiler::parse_targets(target);
  options.optimization_level = level;
  options.weights = weights;
  options.compute = compute;
  options.keep_float = keep_float;
  options.warn = [](const std::string& sentence) {
    compiler::stop_if_cancelled();
    const WithGil acquired;
    nb::module_::import_("warnings").attr("warn")(text(sentence));
  };
  options.after_pass = [=, first_target = options.targets[0]](std::string_view pass, const Module& module,
                                                              double seconds) {
    std::string report = time_passes ? fmt::format("{:<16}{:9.1f} ms\n", pass, seconds * 1000) : "";
    if (std::ranges::count(print_ir_after, pass) != 0)
      report += fmt::format("// after {}\n{}", pass, compiler::print_after_pass(module, first_target));
    if (report.empty()) return;
    compiler::stop_if_cancelled();
    const WithGil acquired;
    nb::module_::import_("sys").attr("stderr").attr("write")(text(report));
  };
  return options;
}

/// Saves the records after each task, unless `records` is empty.
void tune(const Module& module, CompileOptions& options, double seconds, const nb::bytes& records,
          const Cancellation& cancellation) {
  const std::string path = from_bytes(records);
  const auto save = [&](const std::string& /*line*/) {
    if (!path.empty()) options.records.write(path);
  };
  const CompilerWork work(cancellation);
  save("");  // A path that cannot be written is found now, not after the wait.
  compiler::tune(module, options, {seconds, save, compiler::is_cancelled});
}

/// Adds to `warnings` each that it gives.
Ref<Executable> compile(Module& module, CompileOptions options, nb::list& warnings,
                        Cancellation& cancellation) {
  options.warn = [&warnings, warn = options.warn](const std::string& sentence) {
    warn(sentence);
    const WithGil acquired;
    warnings.append(text(sentence));
  };
  options.before_pass = [&](std::string_view pass) { cancellation.pass = pass.data(); };
  if (std::ranges::none_of(module.functions, &compiler::Function::exported))
    fail(
        "the model defines no function that could be called\n  define @main, with a type for each parameter");
  const CompilerWork work(cancellation);
  return Executable::from_program(compiler::compile(std::move(module), options));
}

nb::object listing(Module& module, const std::string& stage, const CompileOptions& options, bool with_weights,
                   const nb::bytes& side_file, const Cancellation& cancellation) {
  using Place = compiler::ListedWeights::Place;
  const Place elsewhere = side_file.size() != 0 ? Place::SideFile : Place::LeftOut;
  const compiler::ListedWeights weights = {with_weights ? Place::InText : elsewhere, from_bytes(side_file)};
  std::string listed;
  {
    const CompilerWork work(cancellation);
    listed = compiler::listing(std::move(module), stage, options, weights);
  }
  return text(listed);
}

}  // namespace

NB_MODULE(_compiler, module) {
  const nb::capsule collector = nb::module_::import_("relay_vm._runtime").attr("CYCLE_COLLECTOR");
  CycleCollector::use_instance(*static_cast<CycleCollector*>(collector.data()));
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("request", [](Cancellation& self) { self.requested = true; })
      .def("running_pass", [](const Cancellation& self) { return self.pass.load(); });
  module.attr("PASS_NAMES") = list_of(compiler::pass_names(), text);
  nb::class_<CompileOptions>(module, "Options")
      .def_static("make", compile_options)
      .def("read_records",
           [](CompileOptions& options, const nb::bytes& path) { options.records.read(from_bytes(path)); });
  // compile, listing and interpreter use the module up.
  nb::class_<Module>(module, "Module")
      .def_static("load", load)
      // Python lets go of the tensors last, so that the compiler never needs the GIL to free one.
      .def("bind", bind, nb::keep_alive<1, 2>())
      .def("add_stream", add_stream)
      .def("tune", tune)
      .def("compile", compile)
      .def("listing", listing)
      .def("export", export_module)
      .def("interpreter", [](Module& source, const RunOptions& options) -> Engine* {
        return new InterpreterEngine(std::move(source), options);
      });
  module.def(
      "interface_of", [](Engine& engine) { return static_cast<InterpreterEngine&>(engine).interface; },
      nb::keep_alive<0, 1>());
}

}  // namespace relay::python
