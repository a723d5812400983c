#pragma once

#include <cstdlib>

#include "checks/all_checks.hpp"
#include "llama/server/invocation.hpp"
#include "plan/combine.hpp"
#include "support/fixtures.hpp"

namespace bracket::test {

// A folder with two stand-in builds, in which to plan from files.
struct Desk {
  TempFolder folder;
  std::string root = folder.path().string();
  std::string a = write_script(folder.path() / "a/bin/llama-server", "").string();
  std::string b = write_script(folder.path() / "b \u00e9/bin/llama-server", "").string();
  Environment outer = {{"HOME", root}, {"PATH", root + "/tools"}, {"MODELS", "/my models"}};
  Flags flags;

  Desk() {
    setenv("HOME", root.c_str(), 1);
    for (const char* tool : {"numactl", "ssh", "docker", "srun", "sudo"})
      write_script(folder.path() / "tools" / tool, "");
  }

  std::string save(const std::string& name, const std::string& text) const {
    write_file(folder.path() / name, text);
    return root + "/" + name;
  }
  Plan plan(const Probe& probe = {}) const {
    return make_plan(all_checks(), combine(probe, flags, outer), outer);
  }
  Plan plan(const std::string& yaml) const {
    return plan(load_probe(all_checks(), save("p.yaml", yaml), outer));
  }
  std::string problem(const std::string& yaml) const {
    return replace_all(refusal([&] { plan(yaml); }), root + "/", "");
  }

  // "side: command" for every model and side, with this folder as "." and without the address.
  Words commands(const Plan& planned) const {
    Words lines;
    for (const auto& model : planned.models) {
      for (const auto& side : planned.sides_for(model)) {
        const std::string line =
            command_line(launch_command(side.command, served_model(side, model), "1", outer));
        lines.push_back(side.label + ": " +
                        replace_all(replace_all(line, root, "."), " --host 127.0.0.1 --port 1", ""));
      }
    }
    return lines;
  }
  std::string lines(const Plan& planned) const { return join(commands(planned), "\n") + "\n"; }
};

}  // namespace bracket::test
