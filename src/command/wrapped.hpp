#pragma once

#include <string>
#include <vector>

#include "command/side.hpp"

// Servers behind docker, podman, ssh or srun. We cannot tell the wrapper's flags from the server's, so
// nothing in the command is rewritten, and flags are only added at its end. These throw InputError.
namespace bracket {

// Stands for the file name of the model, which a container or another machine keeps in a folder of its own.
constexpr std::string_view k_model_placeholder = "${MODEL_FILE}";

Wrapping wrapping_of(const Strings& words);

// Empty when the side has none.
Strings read_stop_command(const SideOptions& options, const Command& command, const Environment& outer);

// Adds the flags, finds the address, and makes sure that the server can be stopped.
void complete_wrapped(Side& side, const SideOptions& options, const Layer& added);

// Whether the command names its model, so that a launch must not add one.
bool names_own_model(const Command& command);

// A word as it must be handed to the wrapper to reach the server whole.
std::string for_wrapper(const Command& command, const std::string& word);

// The words as the server will get them: ssh hands its own to a shell, which splits them again.
Strings delivered_words(const Command& command);

}  // namespace bracket
