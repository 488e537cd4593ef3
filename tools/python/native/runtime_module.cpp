// The extension _runtime: executables and the VM.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/file.h"
#include "runtime/tensor_file.h"
#include "tools/python/native/bindings.h"
#include "tools/python/native/gil.h"
#include "tools/python/native/sigint.h"
#include "vm/check_arguments.h"
#include "vm/disassembler.h"
#include "vm/outputs.h"
#include "vm/virtual_machine.h"

namespace relay::python {
namespace {

class VMEngine final : public Engine {
 public:
  VMEngine(const Ref<Executable>& executable, const VMOptions& options) : vm_(executable, options) {}

  ObjectRef call(uint32_t function, std::span<const ObjectRef> arguments) override {
    return vm_.call(function, arguments);
  }
  ObjectRef call_closure(const ObjectRef& closure, TypeId /*type*/,
                         std::span<const ObjectRef> arguments) override {
    return vm_.call_closure(closure, arguments);
  }
  void cancel() noexcept override { vm_.cancel(); }
  int threads() const override { return vm_.threads(); }

  VirtualMachine& vm() { return vm_; }

 private:
  VirtualMachine vm_;
};

PyObject* error_class = nullptr;
PyObject* cancelled_class = nullptr;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Cancelled& error) {
    PyErr_SetObject(cancelled_class, text(error.what()).ptr());
  } catch (const Error& error) {
    PyErr_SetObject(error_class, text(error.what()).ptr());
  }
}

void bind_errors(nb::module_& module) {
  error_class =
      PyErr_NewExceptionWithDoc("relay_vm.Error", "A bad model, input or run.", PyExc_RuntimeError, nullptr);
  cancelled_class = PyErr_NewExceptionWithDoc(
      "relay_vm.Cancelled", "A run was cancelled, or passed its timeout.", error_class, nullptr);
  module.attr("Error") = nb::handle(error_class);
  module.attr("Cancelled") = nb::handle(cancelled_class);
  nb::register_exception_translator(translate);
}

template <typename Call>
ObjectRef run(Engine& engine, const Call& call) {
  if (engine.running) fail("this virtual machine is already running; give each thread its own");
  struct Claim {
    bool& running;
    ~Claim() { running = false; }
  } const claim{engine.running = true};
  ObjectRef result;
  run_interruptibly([&] { result = call(); }, [&] { engine.cancel(); });
  return result;
}

nb::list describe_types(const Interface& interface) {
  const auto ids = [](const std::vector<TypeId>& parts) { return nb::cast(parts); };
  const auto dimension = [](const Dimension& axis) -> nb::object {
    if (axis.is_fixed()) return nb::int_(axis.size);
    return axis.name.empty() ? nb::none() : text(axis.name);
  };
  const auto constructor = [&](const ConstructorType& one) {
    return nb::make_tuple(text(one.name), one.tag, ids(one.fields));
  };
  TypeId id = 0;
  return list_of(*interface.types, [&](const ValueType& type) {
    return nb::make_tuple(static_cast<int>(type.kind), text(to_string(*interface.types, id++)),
                          text(type.kind == ValueType::Kind::Tensor ? to_string(type.dtype) : type.name),
                          list_of(type.shape, dimension), ids(type.parts),
                          list_of(type.constructors, constructor));
  });
}

nb::list describe_functions(const Interface& interface) {
  const auto port = [](const Parameter& one) { return nb::make_tuple(text(one.name), one.type); };
  return list_of(interface.functions, [&](const Interface::Function& function) {
    const Signature& signature = function.signature;
    return nb::make_tuple(function.index, text(function.name), list_of(signature.parameters, port),
                          signature.result, list_of(outputs_of(*interface.types, signature), port),
                          text(to_string(*interface.types, signature)));
  });
}

Interface interface_of(const Ref<Executable>& executable) {
  Interface interface{&executable->types()};
  for (uint32_t index = 0; index < executable->program().functions.size(); ++index) {
    const FunctionInfo& function = executable->function(index);
    if (function.exported) interface.functions.push_back({index, function.name, function.signature});
  }
  return interface;
}

void bind_executable(nb::module_& module) {
  using Handle = Ref<Executable>;
  nb::class_<Interface>(module, "Interface")
      .def("types", describe_types)
      .def("functions", describe_functions)
      .def("check_content", [](const Interface& interface, TypeId type, const ObjectRef& value) {
        check_arguments(*interface.types, {.parameters = {{"value", type}}}, "the reference", {&value, 1});
      });
  nb::class_<Handle>(module, "Executable")
      .def("interface", interface_of, nb::keep_alive<0, 1>())
      .def("disassemble",
           [](const Handle& executable) {
             return text(disassemble(executable->program(), {.with_source = true}));
           })
      .def("size", [](const Handle& executable) { return executable->bytes().size(); })
      .def("to_bytes",
           [](const Handle& executable) {
             return nb::bytes(executable->bytes().data(), executable->bytes().size());
           })
      .def("save", [](const Handle& executable, const nb::bytes& path) {
        const std::string destination = from_bytes(path);
        const WithoutGil released;
        OutputFile file(destination);
        file.write(executable->bytes().data(), executable->bytes().size());
        file.commit();
      });
  module.def("load", [](const nb::bytes& path, bool mmap) {
    const std::string source = from_bytes(path);
    const WithoutGil released;
    return mmap ? Executable::map(source) : Executable::load(source);
  });
  module.def("from_bytes", [](const nb::bytes& file) {
    return Executable::from_bytes({static_cast<const std::byte*>(file.data()), file.size()});
  });
}

/// Python's, so that a notebook shows it.
void write_to_stderr(std::string_view line) {
  const WithGil acquired;
  const nb::object stream = nb::module_::import_("sys").attr("stderr");
  if (!stream.is_none()) stream.attr("write")(text(line));
}

/// For each kernel call: its name, its operators, and its start and length in nanoseconds.
nb::list stop_tracing(VMEngine& engine) {
  const std::vector<KernelInfo>& kernels = engine.vm().executable()->program().kernels;
  return list_of(engine.vm().stop_profiling().trace, [&](const TraceEvent& event) {
    const KernelInfo& kernel = kernels[event.kernel];
    return nb::make_tuple(text(kernel.name), list_of(kernel.operators, text), event.start_nanoseconds,
                          event.nanoseconds);
  });
}

void bind_engine(nb::module_& module) {
  using Arguments = std::vector<ObjectRef>;
  nb::class_<RunOptions>(module, "RunOptions")
      .def("__init__", [](RunOptions* self, int64_t max_depth, size_t max_memory, double timeout,
                          uint64_t seed, bool check_finite) {
        new (self) RunOptions{
            max_depth,      max_memory, timeout, seed, check_finite ? NumberCheck::Finite : NumberCheck::None,
            write_to_stderr};
      });
  module.attr("MAX_DEPTH") = RunOptions::kDefaultMaxCallDepth;
  nb::class_<Engine>(module, "Engine")
      .def("call",
           [](Engine& engine, uint32_t function, const Arguments& arguments) {
             return run(engine, [&] { return engine.call(function, arguments); });
           })
      .def("call_closure",
           [](Engine& engine, const ObjectRef& closure, TypeId type, const Arguments& arguments) {
             return run(engine, [&] { return engine.call_closure(closure, type, arguments); });
           })
      .def("cancel", &Engine::cancel)
      .def("threads", &Engine::threads);
  nb::class_<VMEngine, Engine>(module, "VMEngine")
      .def("cancel_for_good", [](VMEngine& engine) { engine.vm().cancel_for_good(); })
      .def("start_tracing", [](VMEngine& engine) { engine.vm().start_profiling(true); })
      .def("stop_tracing", stop_tracing);
  module.def("virtual_machine",
             [](const Ref<Executable>& executable, int threads, const std::vector<int>& cpus,
                const RunOptions& run) { return new VMEngine(executable, {threads, cpus, run}); });
}

}  // namespace

NB_MODULE(_runtime, module) {
  // Objects that are alive at exit, as in a daemon thread, are no fault.
  nb::set_leak_warnings(false);
  set_main_thread(
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident")));
  module.attr("VERSION") = RELAY_VERSION;
  module.attr("CYCLE_COLLECTOR") = nb::capsule(&CycleCollector::instance());
  bind_errors(module);
  bind_values(module);
  bind_executable(module);
  bind_engine(module);
  bind_cache_keys(module);
  module.def("read_tensors", [](const nb::bytes& path) {
    const std::string source = from_bytes(path);
    std::vector<NamedTensor> tensors;
    {
      const WithoutGil released;
      tensors = read_tensors(source);
    }
    return list_of(tensors, [](const NamedTensor& named) {
      return nb::make_tuple(text(named.name), ObjectRef(named.tensor));
    });
  });
#ifdef RELAY_HAS_PIPELINE
  bind_pipeline(module);
#endif
}

}  // namespace relay::python
