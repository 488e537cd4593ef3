#include "compiler/schedule/winograd_weights.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "compiler/schedule/winograd.h"

namespace relay::compiler {
namespace {

/// The transforms of larger weights could overflow where the plain sum does not.
constexpr float kLargestWeight = 0x1p16F;
/// A weight below this share of what its channels lead one to expect is too small to count on.
constexpr float kNegligibleShare = 0x1p-9F;
/// Sums of weights with so few values, or so few digits, can cancel or be exact.
constexpr size_t kFewMagnitudes = 16;
constexpr int kFewBits = 11;

/// The weights of one output channel, as (tap, input channel).
using Filter = std::span<const float>;

float largest_of(Filter filter) {
  float largest = 0;
  for (const float weight : filter) largest = std::max(largest, std::abs(weight));
  return largest;
}

/// Leaves out the filters of zeros, whose sums are exact by any method.
std::vector<Filter> live_filters(const NDArray& weights, int64_t channels) {
  const auto length = static_cast<size_t>(kWinogradTaps * channels);
  const std::span all(weights.data_as<const float>(), static_cast<size_t>(weights.size()));
  std::vector<Filter> filters;
  for (size_t first = 0; first < all.size(); first += length) {
    const Filter filter = all.subspan(first, length);
    if (std::ranges::any_of(filter, [](float weight) { return weight != 0; })) filters.push_back(filter);
  }
  return filters;
}

bool has_many_magnitudes(Filter filter) {
  std::set<float> magnitudes;
  return std::ranges::any_of(filter, [&](float weight) {
    magnitudes.insert(std::abs(weight));
    return magnitudes.size() > kFewMagnitudes;
  });
}

bool has_many_digits(Filter filter) {
  const double unit = std::ldexp(1.0, std::ilogb(largest_of(filter)) + 1 - kFewBits);
  return std::ranges::any_of(filter, [&](float weight) { return std::fmod(weight, unit) != 0; });
}

bool looks_trained(Filter filter) {
  return std::ranges::all_of(filter, [](float weight) { return std::abs(weight) <= kLargestWeight; }) &&
         std::ranges::any_of(filter, [](float weight) { return weight > 0; }) &&
         std::ranges::any_of(filter, [](float weight) { return weight < 0; }) &&
         has_many_magnitudes(filter) && has_many_digits(filter);
}

/// Whether most of the filter's taps on one input channel reach `least`, and at most one of them is zero.
bool passes_on(Filter filter, size_t channel, float least) {
  int strong = 0;
  int zeros = 0;
  for (size_t i = channel; i < filter.size(); i += filter.size() / kWinogradTaps) {
    strong += std::abs(filter[i]) >= least ? 1 : 0;
    zeros += filter[i] == 0 ? 1 : 0;
  }
  return 2 * strong > kWinogradTaps && zeros <= 1;
}

}  // namespace

std::vector<float> channel_gains(const NDArray& weights, int64_t channels) {
  // Each filter counts relative to its own largest weight, since each output is judged by its own size.
  const std::vector<Filter> filters = live_filters(weights, channels);
  std::vector<float> shares(channels, 1 / kWidestGain);
  std::vector<float> scales;
  for (const Filter filter : filters) {
    const float scale = scales.emplace_back(largest_of(filter));
    for (size_t first = 0; first < filter.size(); first += shares.size()) {
      for (size_t channel = 0; channel < shares.size(); ++channel)
        shares[channel] = std::max(shares[channel], std::abs(filter[first + channel]) / scale);
    }
  }
  std::vector<float> gains = shares;
  for (float& gain : gains) gain *= kWidestGain;
  for (size_t i = 0; i < filters.size(); ++i) {
    for (size_t channel = 0; channel < shares.size(); ++channel) {
      if (!passes_on(filters[i], channel, scales[i] * shares[channel] * kNegligibleShare))
        gains[channel] = -std::abs(gains[channel]);
    }
  }
  return gains;
}

bool mixes_inputs(const NDArray& weights, int64_t channels) {
  if (!std::ranges::all_of(live_filters(weights, channels), looks_trained)) return false;
  // With fewer channels to count on, most squares would be computed twice.
  const std::vector<float> gains = channel_gains(weights, channels);
  return 2 * std::ranges::count_if(gains, [](float gain) { return gain > 0; }) >= channels;
}

}  // namespace relay::compiler
