#include "compiler/llvm/contraction/panel_reader.h"

#include <utility>

namespace relay::compiler::codegen {

PanelRead PanelReader::read_at(std::span<const Pointer> panels, Value first_step, int vector, Value group,
                               int in_group) const {
  const int lanes = current_target().lanes;
  const Pointer body = panels[vector / vectors()];
  const Pointer side = side_bytes_ == 0 ? Pointer() : body + -(first_step * step_bytes() + side_bytes_);
  return {geometry_, side, body, first_step, group, in_group, vector % vectors() * lanes, lanes};
}

Columns PanelReader::columns(std::vector<Pointer> panels, Value first_step) const {
  const auto load = [this, panels = std::move(panels), first_step](int vector, Value group, int in_group) {
    return encoding_.decode(read_at(panels, first_step, vector, group, in_group));
  };
  return {load, group_steps(), step_bytes() / vectors()};
}

void PanelReader::finish(const Tile& tile, std::span<const Pointer> panels, Value first_step) const {
  if (encoding_.column_scales == nullptr) return;
  tile.scale_columns(
      [&](int vector) { return encoding_.column_scales(read_at(panels, first_step, vector)); });
}

void PanelReader::decode(Pointer to, Pointer panel, Value first_step, Value steps) const {
  loop(0, steps, group_steps(), [&](Value group) {
    // Every load comes before the first store, after which LLVM could share none.
    std::vector<std::pair<Pointer, Value>> decoded;
    for (int vector = 0; vector < vectors(); ++vector) {
      for (int in_group = 0; in_group < group_steps(); ++in_group) {
        const PanelRead read = read_at({&panel, 1}, first_step, vector, group, in_group);
        const Value elements = encoding_.decode(read);
        decoded.emplace_back(to + ((group + in_group) * read.width + read.column) * read.step_depth,
                             encoding_.column_scales ? elements * encoding_.column_scales(read) : elements);
      }
      for (const auto& [place, elements] : std::exchange(decoded, {}))
        place.store(cast(to.dtype(), elements));
    }
  });
}

Pointer PanelReader::as_elements(DType type, Pointer panel, Value first_step, int64_t steps) const {
  if (encoding_.stored == type && encoding_.side_bytes == 0) return panel.as(type);
  const Pointer copy = Pointer::on_stack(type, steps * geometry_.width * geometry_.step_depth);
  decode(copy, panel, first_step, steps);
  return copy;
}

}  // namespace relay::compiler::codegen
