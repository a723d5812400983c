#pragma once

#include <string>
#include <vector>

#include "llama/command_line/side_layers.hpp"

// Servers behind docker, podman, ssh or srun, as the user has written them. The wrapper's words are never
// rewritten, and flags are added at the end. These throw InputError.
namespace bracket {

// Stands for the file name of the model, which a container or another machine keeps in a folder of its own.
constexpr std::string_view k_model_placeholder = "${MODEL_FILE}";

// For a file that may have a MODEL_FILE of its own.
inline Environment without_placeholders(Environment env) {
  std::erase_if(env, [](const auto& it) { return it.second == k_model_placeholder; });
  return env;
}

Wrapping wrapping_of(const Strings& words);

// Empty when the side has none.
Strings read_stop_command(const SideOptions& options, const Command& command, const Environment& outer);

// Adds the flags, finds the address, and makes sure that the server can be stopped.
void complete_wrapped(Side& side, const SideOptions& options, const Layer& below, const UpperLayers& upper);

// Where the server's own flags begin among the arguments; at their end when that cannot be told.
std::size_t server_flags_start(const Command& command);

// The options of an ssh command and its host, without what it is to run there.
Strings ssh_destination(const Command& command);

// Whether the command names its model, so that a launch must not add one.
bool names_own_model(const Command& command);

// A word as it must be handed to the wrapper to reach the server whole.
std::string for_wrapper(const Command& command, const std::string& word);

// The words as the server will get them: ssh hands its own to a shell, which splits them again.
Strings delivered_words(const Command& command);

// Whether a flag at the end of the command reaches the server, with no script to drop it or queue to wait in.
bool passes_flags_at_once(const Command& command);

}  // namespace bracket
