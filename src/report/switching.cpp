// After a pass: where the new build is, and how to serve with it.
#include "judge/worst.hpp"
#include "llama/builds/images.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side.hpp"
#include "report/first_screen.hpp"

namespace bracket {

std::optional<Note> how_to_switch(const Run& run, const Report& report) {
  const Plan& plan = run.plan();
  if (report.verdict != Verdict::pass || plan.sides.size() != 2 || report.ranks) return std::nullopt;
  const Side& before = plan.baseline();
  const Side& after = plan.sides.back();
  const std::string& name = report.sides.back().name;
  if (const int number = build_number(plan, report, after.label);
      number > 0 && number < build_number(plan, report, before.label))
    return Note{{"older", Tone::unsure},
                fmt::format("{} is an older build than {}, so switching would be a step back", name,
                            report.sides[0].name)};
  if (const auto image = image_in(after.command)) {
    if (image->word == image_in(before.command).value_or(Image()).word) return std::nullopt;
    return Note{{"switch"}, "give your container this image", {image->word}};
  }
  const fs::path program = after.command.program;
  if (!after.is_local() || program == before.command.program) return std::nullopt;
  if (!after.release && after.commit.empty())
    return Note{{"switch"},
                fmt::format("{} is here. Put it in the place of llama-server in your own command", name),
                {shell_quote(program.string())}};
  const std::string copy = "$HOME/llama.cpp-" + (after.release ? fmt::format("b{}", after.release->number)
                                                               : after.commit.substr(0, 9));
  // A build from source looks for its libraries where it was built, and an early release does not look. The
  // user's own path may lead to the old ones.
  constexpr int k_first_with_rpath = 5809;
  const std::string own_path =
      variable(server_environment(after.command, run.manifest.start_state.variables), "LD_LIBRARY_PATH");
  const bool finds_libraries =
      after.release && after.release->number >= k_first_with_rpath && own_path.empty();
  const std::string with_libraries =
      fmt::format("env LD_LIBRARY_PATH={}{} ", copy, own_path.empty() ? "" : ":" + shell_quote(own_path));
  return Note{{"switch"},
              fmt::format("{} is in a cache, so copy it. The second line then takes the place of "
                          "llama-server in your own command",
                          name),
              {fmt::format("cp -aT {} {}", shell_quote(program.parent_path().string()), copy),
               (finds_libraries ? "" : with_libraries) + copy + "/" + base_name(program)}};
}

}  // namespace bracket
