#include "llama/command_line/server_words.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/pasted_command.hpp"
#include "llama/command_line/script/script.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/setup/container.hpp"

namespace bracket {
namespace {

bool is_server_at(const Strings& words, std::size_t at) {
  const std::string name = lower(base_name(words[at]));
  if (is_assignment(words[at]) || words[at].starts_with('-') || contains(name, " ") ||
      names_another_product(name) ||
      is_one_of(fs::path(name).extension().string(), {".py", ".log", ".pid", ".service", ".ini"}))
    return false;
  const Strings rest(words.begin() + static_cast<std::ptrdiff_t>(at) + 1, words.end());
  if (is_unified_binary(name)) return !rest.empty() && is_one_of(rest[0], {"serve", "server"});
  if (!contains(name, "server")) return false;
  return contains(name, "llama") || has_server_flags(rest);
}

bool is_llama_image(const std::string& image) {
  return contains(lower(image), "llama") && !contains(lower(image), "webui") &&
         !names_another_product(lower(image));
}

}  // namespace

bool names_another_product(const std::string& name) {
  constexpr std::array k_others = {"ollama",     "llama-swap", "python",    "llamafile", "llama-stack",
                                   "llamaindex", "factory",    "whisper",   "kobold",    "vllm",
                                   "tts",        "sd-server",  "rpc-server"};
  return std::ranges::any_of(k_others, [&](const char* it) { return contains(name, it); });
}

bool is_interpreter(const fs::path& program) {
  const std::string name = program.filename().string();
  return name.starts_with("python") ||
         is_one_of(name, {"sh", "bash", "dash", "zsh", "perl", "node", "uv", "conda", "mamba", "micromamba"});
}

bool is_server_name(const std::string& program) {
  return is_one_of(base_name(program), {"llama-server", "llama"});
}

bool is_unified_binary(const std::string& program) {
  return is_one_of(base_name(program), {"llama", "llama-app"});
}

bool has_server_flags(const Strings& words) {
  const bool has_model =
      flag_value(words, {"-m", "--model"}).value_or("").ends_with(".gguf") ||
      has_flag(words, {"-hf", "--hf-repo", "--models-dir", "--models-preset", "-ngl", "--n-gpu-layers"});
  return has_model && has_flag(words, {"--port", "--host"});
}

std::optional<std::size_t> server_index(const Strings& words) {
  if (words.empty()) return std::nullopt;
  if (!is_prefix_program(words[0]) && !is_box_program(words[0]) && !is_detaching_program(words[0]))
    return is_server_at(words, 0) ? std::optional<std::size_t>(0) : std::nullopt;
  // From the back, since a box or a session may be named after its server.
  const auto flags = std::ranges::find_if(words, [&](const std::string& it) {
    return is_one_of(it, {"-m", "--model", "-hf", "--host", "--port", "-ngl"});
  });
  for (auto at = static_cast<std::size_t>(flags - words.begin()); at-- > 1;) {
    if (is_server_at(words, at) && !is_one_of(words[at - 1], {"-a", "--alias"})) return at;
  }
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (is_server_at(words, at)) return at;
  }
  return std::nullopt;
}

std::optional<std::size_t> engine_index(const Strings& words) {
  const std::size_t at = words.size() > 1 && is_one_of(base_name(words[0]), {"sudo", "doas"}) ? 1 : 0;
  const bool is_engine =
      !words.empty() &&
      is_one_of(base_name(words[at]), {"docker", "podman", "nerdctl", "docker-compose", "podman-compose"});
  return is_engine ? std::optional(at) : std::nullopt;
}

void refuse_windows_paths(std::string_view text) {
  for (auto at = text.find(":\\"); at != std::string_view::npos; at = text.find(":\\", at + 1)) {
    const bool is_drive = at > 0 && std::isalpha(static_cast<unsigned char>(text[at - 1])) != 0 &&
                          (at == 1 || contains(" \n\"'=", text.substr(at - 2, 1)));
    if (is_drive)
      throw InputError(
          "'{}' is a Windows path, and llama-bracket runs on Linux; under WSL, write it like /mnt/c/...",
          shorten(text.substr(at - 1, text.find_first_of(" \n\"'", at) - at + 1), 60));
  }
}

bool starts_server(const Strings& words) {
  if (has_flag(words, {"--version", "--help", "--list-devices"}) || words.back() == "-h") return false;
  if (!engine_index(words)) return server_index(words).has_value();
  if (runs_compose(words)) return has(words, "up");
  const auto container = read_container_run(words);
  if (!container) return false;
  const Strings& inside = container->command;
  const bool is_told_by_variable = std::ranges::any_of(words, [](const auto& it) {
    return it.starts_with("LLAMA_ARG_") || it.starts_with("--env=LLAMA_ARG_");
  });
  // A front end may have the server's address among its words.
  const bool runs_it = std::ranges::any_of(inside,
                                           [](const std::string& word) {
                                             return std::ranges::any_of(split(word, ' '), [](const auto& it) {
                                               return base_name(it) == "llama-server" && !contains(it, "=") &&
                                                      !contains(it, ":");
                                             });
                                           }) &&
                       (is_shell(inside[0]) || contains(inside[0], "llama-server"));
  const bool runs_other_tool =
      !inside.empty() && (inside[0].starts_with("llama-") ||
                          is_one_of(inside[0], {"--run", "--bench", "--quantize", "--convert"}));
  return server_index(inside) ||
         (!names_another_product(lower(container->image)) && !runs_other_tool &&
          (is_llama_image(container->image) || has_server_flags(inside) || is_told_by_variable || runs_it));
}

}  // namespace bracket
