#include "compiler/bytecode/captures.h"

#include <unordered_set>

#include "compiler/ir/walk.h"

namespace relay::compiler::bytecode {
namespace {

class CaptureFinder {
 public:
  CaptureFinder(const Function& function, std::span<const PlaceRef> places, const Writer& outer)
      : function_(function), places_(places), outer_(outer) {}

  Args find(const Block& body) && {
    add(body);
    temps_.insert(temps_.end(), symbols_.begin(), symbols_.end());
    return std::move(temps_);
  }

 private:
  void add(const Block& block) {
    for (const Binding& binding : block.bindings) {
      for (const Value arg : binding.args) add(places_[arg.id]);
      std::vector<Dim> used;
      collect_used_symbols(function_, binding, used);
      for (const Dim& symbol : used) add(symbol);
      for_each_block(binding, [this](const Block& inner) { add(inner); });
    }
    add(places_[block.result.id]);
  }

  void add(const PlaceRef& place) {
    if (!place || !seen_places_.insert(place.get()).second) return;
    add(place->arg);
    for (const Dim& dim : place->shape) add(dim);
    for (const PlaceRef& field : place->fields) add(field);
    for (const Arg& capture : place->captures) add(capture);
  }

  void add(const Arg& arg) {
    if (arg.kind == Arg::Kind::Size) add(arg.size);
    if (arg.temp() != kNoTemp && seen_temps_.insert(arg.temp()).second) temps_.push_back(arg);
  }

  void add(const Dim& dim) {
    std::vector<Dim> symbols;
    collect_symbols(dim, symbols);
    for (const Dim& symbol : symbols) {
      if (outer_.is_defined(symbol) && seen_symbols_.insert(symbol).second)
        symbols_.push_back(Arg::of(symbol));
    }
  }

  const Function& function_;
  std::span<const PlaceRef> places_;
  const Writer& outer_;
  Args temps_;
  Args symbols_;
  std::unordered_set<const Place*> seen_places_;
  std::unordered_set<Temp> seen_temps_;
  std::unordered_set<Dim, Dim::Hash> seen_symbols_;
};

}  // namespace

Args find_captures(const Function& function, const Block& body, std::span<const PlaceRef> places,
                   const Writer& outer) {
  return CaptureFinder(function, places, outer).find(body);
}

}  // namespace relay::compiler::bytecode
