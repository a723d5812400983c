#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

// Telling a command that starts llama-server from any other.
namespace bracket {

// Such as ollama or whisper-server, in lower case.
bool names_another_product(const std::string& name);

// Such as python or bash, which only run other code.
bool is_interpreter(const fs::path& program);

// Whether it is called exactly llama-server or llama.
bool is_server_name(const std::string& program);

// The one binary of newer builds, whose server is `llama serve`.
bool is_unified_binary(const std::string& program);

// Whether the words choose a model as llama-server's flags do, and an address.
bool has_server_flags(const Strings& words);

// Where the server's program stands, behind numactl, toolbox and the like.
std::optional<std::size_t> server_index(const Strings& words);

// Where `docker` or `podman` stands, in a command that is theirs.
std::optional<std::size_t> engine_index(const Strings& words);

// Throws InputError when the text holds a path such as C:\models.
void refuse_windows_paths(std::string_view text);

// On this machine or in a container. Not when it only asks for --version or the like.
bool starts_server(const Strings& words);

}  // namespace bracket
