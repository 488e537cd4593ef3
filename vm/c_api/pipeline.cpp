#include "vm/pipeline/pipeline.h"

#include <map>

#include "runtime/adt.h"
#include "vm/c_api/boundary.h"
#include "vm/c_api/catalog.h"

using namespace relay;
using namespace relay::c_api;

struct RelayPipeline : Pipeline {
  explicit RelayPipeline(const PipelineConfig& config)
      : Pipeline(config), input_ports(describe_ports(inputs())), output_ports(describe_ports(outputs())) {}

  std::vector<RelayPort> describe_ports(std::span<const PipelinePort> ports) {
    std::vector<RelayPort> described;
    for (const PipelinePort& port : ports) {
      const Catalog& catalog = catalogs.try_emplace(port.executable.get(), port.executable).first->second;
      described.push_back({port.name.c_str(), catalog.type(port.type)});
    }
    return described;
  }

  std::map<const Executable*, Catalog> catalogs;
  std::vector<RelayPort> input_ports;
  std::vector<RelayPort> output_ports;
};

RelayStatus relay_pipeline_load(const char* path, RelayPipeline** out) {
  return give_handle(out, [&] { return read_pipeline_config(required(path, "path")); });
}

void relay_pipeline_free(RelayPipeline* pipeline) { delete pipeline; }

size_t relay_pipeline_num_inputs(const RelayPipeline* pipeline) {
  return pipeline != nullptr ? pipeline->num_inputs() : 0;
}

size_t relay_pipeline_num_outputs(const RelayPipeline* pipeline) {
  return pipeline != nullptr ? pipeline->num_outputs() : 0;
}

const RelayPort* relay_pipeline_input_port(const RelayPipeline* pipeline, size_t index) {
  return index < relay_pipeline_num_inputs(pipeline) ? &pipeline->input_ports[index] : nullptr;
}

const RelayPort* relay_pipeline_output_port(const RelayPipeline* pipeline, size_t index) {
  return index < relay_pipeline_num_outputs(pipeline) ? &pipeline->output_ports[index] : nullptr;
}

RelayStatus relay_pipeline_set_input(RelayPipeline* pipeline, const char* name, RelayValue* value) {
  return guarded(
      [&] { required(pipeline, "pipeline")->set_input(required(name, "name"), shared(value, "value")); });
}

RelayStatus relay_pipeline_get_input(const RelayPipeline* pipeline, const char* name, RelayValue** out) {
  return give_value(out, [&] {
    ObjectRef value = required(pipeline, "pipeline")->get_input(required(name, "name"));
    if (!value) fail("the pipeline's input '{}' is not set", name);
    return value;
  });
}

RelayStatus relay_pipeline_set_params(RelayPipeline* pipeline, const char* group, const char* const* names,
                                      RelayValue* const* tensors, size_t count) {
  return guarded([&] {
    std::vector<NamedTensor> named;
    for (size_t i = 0; i < count; ++i) {
      const char* name = required(required(names, "names")[i], "names[i]");
      named.push_back({name, shared_tensor(required(tensors, "tensors")[i], name)});
    }
    required(pipeline, "pipeline")->set_params(required(group, "group"), named);
  });
}

RelayStatus relay_pipeline_load_params(RelayPipeline* pipeline, const char* group, const char* path) {
  return guarded([&] {
    required(pipeline, "pipeline")
        ->set_params(required(group, "group"), read_tensors(required(path, "path")));
  });
}

RelayStatus relay_pipeline_run(RelayPipeline* pipeline) {
  return guarded([&] { required(pipeline, "pipeline")->run(); });
}

RelayStatus relay_pipeline_get_output(RelayPipeline* pipeline, RelayValue** out) {
  std::optional<PipelineResult> result;
  const RelayStatus status = guarded([&] {
    required(out, "out");
    result = required(pipeline, "pipeline")->get_output();
  });
  if (status != RELAY_OK) return status;
  if (!result) return report(RELAY_NO_OUTPUT, "every item of the pipeline has been collected");
  if (!result->ok()) return report(result->cancelled ? RELAY_CANCELLED : RELAY_ERROR, result->error.c_str());
  return give_value(out, [&] { return ADT::tuple(result->outputs); });
}

RelayStatus relay_pipeline_wait(RelayPipeline* pipeline, double seconds) {
  bool ready = false;
  const RelayStatus status =
      guarded([&] { ready = required(pipeline, "pipeline")->wait_for_output(seconds); });
  return status != RELAY_OK || ready ? status : report(RELAY_NO_OUTPUT, "no result of the pipeline is ready");
}

RelayStatus relay_pipeline_stop(RelayPipeline* pipeline, double drain_seconds) {
  return guarded([&] { required(pipeline, "pipeline")->stop(drain_seconds); });
}
