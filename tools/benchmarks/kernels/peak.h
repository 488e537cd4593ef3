#pragma once

namespace relay {

/// The float32 operations a second, two for each multiply-add, that one core reaches with vectors of `lanes`.
double measure_peak(int lanes);

}  // namespace relay
