#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "compiler/passes/bind_parameters.h"
#include "tests/listing/listing.h"

namespace relay::compiler::test {

using Pass = std::function<void(Module&)>;

/// The typed module, with the parameters of @main that `weights` name made constants.
Module with_weights(const std::string& text, const NamedTensors& weights);

/// The listing after the pass. Dead bindings are dropped, as they are in the pipeline.
std::string after(const Pass& pass, const std::string& text, const NamedTensors& weights = {});

testing::AssertionResult leaves_alone(const Pass& pass, const std::string& text,
                                      const NamedTensors& weights = {});

}  // namespace relay::compiler::test
