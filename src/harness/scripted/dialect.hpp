#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "llama/command_line/command.hpp"
#include "llama/gguf/scripted_model.hpp"

// What the scripted model takes from the user's model and command.
namespace bracket {

// Everything in a template that looks like a special token, for when no header lists them.
Strings guess_markers(std::string_view chat_template);

// `header` may be empty. `chat_template`, if not, replaces its own; `side_template` is one that the side's
// flags will put over both.
Dialect make_dialect(const ModelHeader& header, const std::string& chat_template,
                     const std::string& side_template);

// The text of the template file that the side's command names, if it does. Throws InputError.
std::string side_template(const Side& side, const Environment& outer);

// The side's flags and variables that bear on reasoning, as they were given.
std::string reasoning_settings(const Side& side, const Environment& outer);

// The user's config.ini with only what bears on chat. A draft model or an adapter would not fit ours.
std::string chat_part_of_config(const Side& side, const Environment& outer);

// Sets a command's variables up for a tiny model on the CPU. Of llama.cpp's own, only those that are kept
// stay.
void adapt_variables(Command& command, const Environment& outer, bool (*is_kept)(const std::string& name));

// The side with only its template and reasoning settings, set up to serve the scripted model on the CPU.
Side scripted_side(const Side& side, const Environment& outer);

}  // namespace bracket
