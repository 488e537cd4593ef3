#include "vm/kernel_sites.h"

#include "runtime/wording.h"
#include "vm/buffer_shapes.h"
#include "vm/code_places.h"
#include "vm/opcodes.h"

namespace relay {
namespace {

std::string without_model(const std::string& place) {
  const size_t end = place.find(": ");
  return end == std::string::npos ? place : place.substr(end + 2);
}

}  // namespace

SiteDescription describe(const Program& program, const KernelSite& site) {
  const CodePlace place(program, site.instruction);
  SiteDescription description = {without_model(place.calls()[0].place)};
  for (const std::string& other : place.notes(CodeNote::Kind::FusedPlace))
    description.fused_places.push_back(without_model(other));

  const KernelInfo& kernel = program.kernels[site.instruction[1]];
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    if (Operand{site.instruction[3 + slot]}.kind() == Operand::Kind::Constant) continue;
    (slot < kernel.inputs ? inputs : outputs)
        .push_back(format_shape(shape_of(kernel.buffers[slot], site.sizes)));
  }
  if (!outputs.empty())
    description.shapes =
        comma_separated(inputs) + (inputs.empty() ? "-> " : " -> ") + comma_separated(outputs);
  return description;
}

}  // namespace relay
