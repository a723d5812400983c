#pragma once

#include "llama/command_line/side.hpp"

// Putting a side's flags together from all the places that give some. docs/probes.md has the order.
namespace bracket {

// All that goes behind the flags of the side's own command.
struct UpperLayers {
  Layer shared;  // the probe's for this side, and those after --
  Strings remove;
  Layer own;  // --new-args and the like

  Layer all() const;
  // Lays them over `lower`. Unless `may_lack_flags`, a flag to remove that is not there gets a note.
  Layer over(Layer lower, bool may_lack_flags) const;
};

// These throw InputError.
UpperLayers upper_layers(const SideOptions& options, const Environment& outer);
// For a server whose whole command is ours to arrange.
void add_layers(Side& side, const SideOptions& options, const Layer& below, const UpperLayers& upper,
                const Environment& outer);

// Adds to the side's `above`, but leaves standing what its matrix varies. `whose` is for messages.
void add_sparing_sweep(SideOptions& side, Layer layer, std::string_view whose);

}  // namespace bracket
