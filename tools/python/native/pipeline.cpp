#include "vm/pipeline/pipeline.h"

#include <nanobind/stl/string.h>

#include "tools/python/native/bindings.h"
#include "tools/python/native/gil.h"
#include "tools/python/native/sigint.h"

namespace relay::python {
namespace {

/// A stage's thread may need the GIL to end: the garbage that it collects can hold a Python array.
struct PythonPipeline : Pipeline {
  using Pipeline::Pipeline;
  ~PythonPipeline() {
    if (is_inherited()) return;
    const WithoutGil released;
    stop(0);
  }
};

nb::list describe_ports(std::span<const PipelinePort> ports) {
  return list_of(ports, [](const PipelinePort& port) {
    return nb::make_tuple(text(port.name), Ref<Executable>(port.executable), port.type);
  });
}

nb::object get_output(PythonPipeline& pipeline) {
  std::optional<PipelineResult> result;
  {
    const WithoutGil released;
    result = pipeline.get_output();
  }
  if (!result) return nb::none();
  if (result->cancelled) throw Cancelled(result->error);
  if (!result->ok()) throw Error(result->error);
  return list_of(result->outputs, [](ObjectRef output) { return output; });
}

void set_params(PythonPipeline& pipeline, const std::string& group, const nb::dict& tensors) {
  std::vector<NamedTensor> named;
  for (const auto [name, tensor] : tensors)
    named.push_back({nb::cast<std::string>(name), NDArray(nb::cast<ObjectRef>(tensor))});
  pipeline.set_params(group, named);
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  using Released = nb::call_guard<WithoutGil>;
  nb::class_<PythonPipeline>(module, "Pipeline")
      .def_static("load",
                  [](const nb::bytes& path) {
                    const std::string file = from_bytes(path);
                    const WithoutGil released;
                    return new PythonPipeline(read_pipeline_config(file));
                  })
      .def_static(
          "parse",
          [](const std::string& json) { return new PythonPipeline(parse_pipeline_config(json, "config")); },
          Released())
      .def("is_inherited", &Pipeline::is_inherited)
      .def("check_process", &Pipeline::check_process)
      .def("inputs", [](const PythonPipeline& pipeline) { return describe_ports(pipeline.inputs()); })
      .def("outputs", [](const PythonPipeline& pipeline) { return describe_ports(pipeline.outputs()); })
      .def("input_index",
           [](const PythonPipeline& pipeline, const std::string& name) { return pipeline.input_index(name); })
      .def("set_input", [](PythonPipeline& pipeline, const std::string& name,
                           const ObjectRef& value) { pipeline.set_input(name, value); })
      .def("get_input",
           [](const PythonPipeline& pipeline, const std::string& name) {
             const ObjectRef value = pipeline.get_input(name);
             return value ? nb::cast(value) : nb::none();
           })
      .def("set_params", set_params)
      .def("run", &Pipeline::run, Released())
      .def("wait_for_room", &Pipeline::wait_for_room, Released())
      .def("wait_for_output", &Pipeline::wait_for_output, Released())
      .def("get_output", get_output)
      .def("stop",
           [](PythonPipeline& pipeline, double seconds) {
             run_interruptibly([&] { pipeline.stop(seconds); }, [&] { pipeline.cancel(); });
           })
      .def("statistics", [](const PythonPipeline& pipeline) {
        return list_of(pipeline.statistics(), [](const StageStatistics& stage) {
          return nb::make_tuple(text(stage.module), stage.threads, stage.items, stage.busy_seconds);
        });
      });
}

}  // namespace relay::python
