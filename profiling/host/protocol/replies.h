#pragma once

#include <string>
#include <string_view>

#include "core/document/value.h"
#include "core/measure/facts/runner.h"

namespace tb {

// Decodes the protocol's messages into the structs of core/measure/facts/runner.h.

CompileFacts readCompileFacts(const Value& value);
Footprint readFootprint(const Value& value);
Sizing readSizing(const Value& value);
Preparation readPreparation(const Value& value);
OutputCheck readOutputCheck(const Value& value);
TraceFacts readTraceFacts(const Value& value);
std::vector<double> readSteps(const Value& value, std::string_view series = "step");
std::vector<Hazard> readHazards(const Value& value);
TrialFailure readFailure(const Value& value, const std::string& phase);

std::string decodeBase64(std::string_view text);

}  // namespace tb
