#include "llama/builds/tool_run.hpp"

#include "base/error.hpp"
#include "base/os/interrupt.hpp"

namespace bracket {

Environment tool_environment() {
  Environment env = current_environment();
  for (const char* name :
       {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"})
    env.erase(name);
  env["GIT_TERMINAL_PROMPT"] = "0";
  return env;
}

Exit run_tool(Strings words, const Environment& env, const fs::path& folder, const fs::path& log,
              const Strings& secrets) {
  const auto program = find_on_path(words[0], variable(env, "PATH"));
  if (!program) throw InputError("building from git needs {}, which is not on PATH; install it", words[0]);
  words[0] = *program;
  Process process({words, env, folder}, log, secrets);
  while (!interrupted()) {
    if (const auto exit = process.wait(0.1)) return *exit;
  }
  throw RunError("it was interrupted");
}

}  // namespace bracket
