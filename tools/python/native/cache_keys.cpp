// What the compile cache needs for its keys, without the compiler's extension.

#include <fmt/ranges.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include "compiler/schedule/target.h"
#include "tools/python/native/bindings.h"
#include "tools/python/native/digest.h"
#include "tools/python/native/gil.h"

namespace relay::python {
namespace {

using Buffer = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::string describe_native_target() {
  const compiler::Target target = compiler::Target::native();
  // A new field of Core stops this from compiling, so that it cannot be left out of the key.
  const auto& [first, second, multiply_adds, loads, has_fast_third_level] = target.core;
  return fmt::format("{} {} {}/{} {}/{} {} {} {}", target.name, fmt::join(target.features, ","), first.bytes,
                     first.ways, second.bytes, second.ways, multiply_adds, loads, has_fast_third_level);
}

}  // namespace

void bind_cache_keys(nb::module_& module) {
  nb::class_<Digest>(module, "Digest")
      .def(nb::init<>())
      .def("update",
           [](Digest& digest, const Buffer& bytes) {
             const WithoutGil released;
             digest.update({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
           })
      .def("hex", &Digest::hex);
  module.def("native_target", describe_native_target);
}

}  // namespace relay::python
