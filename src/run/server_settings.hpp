#pragma once

#include <map>
#include <string>

#include "check/arm.hpp"
#include "model/run.hpp"

namespace bracket {

// Each build's --help, by its program, since a sweep has many sides to a build.
using HelpTexts = std::map<std::string, std::string>;

// Adds all the settings that are in force on an arm that has served its preflight.
void describe_settings(ServerInfo& info, const Arm& arm, const Run& run, HelpTexts& helps);

}  // namespace bracket
