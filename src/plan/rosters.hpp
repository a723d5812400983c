#pragma once

#include <string>
#include <vector>

#include "plan/run_options.hpp"

// Models with their flags, from files that other programs own. So a key that we do not know is passed over,
// and an entry that we cannot run is left out with its reason.
namespace bracket {

struct Roster {
  std::vector<ModelOptions> models;
  std::vector<LeftOut> left_out;

  // Takes the model's file and address out of its flags, and leaves out one that names no file.
  void add(ModelOptions model);
  // Gives each model the entry of its name in `other` for the candidates. One that only one has is left out.
  void pair_with(Roster other);
  // Throws InputError when nothing is left.
  void require_models(const std::string& file) const;
};

// These throw InputError, naming the file and the line.
Roster read_llama_swap(const std::string& file, const Environment& outer);
Roster read_models_preset(const std::string& file);
// The models of a side that is a router with --models-dir or --models-preset; nothing for any other.
std::optional<Roster> read_router(const SideOptions& side, const Environment& outer);

}  // namespace bracket
