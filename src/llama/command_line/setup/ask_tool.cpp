#include "llama/command_line/setup/ask_tool.hpp"

#include "base/lists.hpp"
#include "base/os/process.hpp"

namespace bracket {

ToolAnswer ask_tool(const Strings& words, const Environment& env, const std::string& folder) {
  constexpr double k_limit_s = 15;
  constexpr std::size_t k_longest = 16U << 20U;
  const auto program = find_on_path(words[0], variable(env, "PATH"));
  if (!program) return {};
  const TempFolder scratch;
  const fs::path text = scratch.path() / "text";
  const fs::path complaints = scratch.path() / "complaints";
  Strings argv = {"/bin/sh", "-c", R"(exec "$@" >"$0")", text, *program};
  argv.insert(argv.end(), words.begin() + 1, words.end());
  const auto exit = Process({argv, env, folder}, complaints, {}).wait(k_limit_s);
  return {exit && exit->succeeded(), read_file(text, k_longest).value_or(""),
          read_file(complaints, k_longest).value_or("")};
}

}  // namespace bracket
