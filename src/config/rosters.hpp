#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/run_options.hpp"

// Models with their flags, from files that other programs own. So a key that we do not know is passed over.
namespace bracket {

struct Roster {
  std::vector<ModelOptions> models;
  std::map<std::string, std::string> skipped;  // why, by name
  std::map<std::string, std::string> broken;   // likewise; an error, unless --only leaves them out

  // Takes the model's file and address out of its flags, and skips one that names no file.
  void add(ModelOptions model);
  // Throws InputError for a broken entry, and when nothing is left.
  void require_models(const std::string& file) const;
};

// These throw InputError, naming the file and the line.
Roster read_llama_swap(const std::string& file, const Environment& outer);
Roster read_models_preset(const std::string& file);

}  // namespace bracket
