#pragma once

#include <map>
#include <string>
#include <string_view>

namespace bracket {

// The files of scenarios/, by name without ".json". The build compiles them in.
const std::map<std::string, std::string_view>& shipped_scenarios();
// Likewise probes/, without ".yaml".
const std::map<std::string, std::string_view>& shipped_probes();
// Likewise the texts/ in any check's folder, without ".txt".
const std::map<std::string, std::string_view>& shipped_texts();

// The chat templates of the small models, by the names of the files in gguf/templates/.
const std::map<std::string, std::string_view>& shipped_templates();

}  // namespace bracket
