// After a pass: where the new build is, and how to serve with it.
#include "llama/builds/images.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/shown.hpp"
#include "report/first_screen.hpp"

namespace bracket {

std::optional<Note> how_to_switch(const Plan& plan, const Report& report) {
  if (report.verdict != Verdict::pass || plan.sides.size() != 2 || report.ranks) return std::nullopt;
  const Side& before = plan.baseline();
  const Side& after = plan.sides.back();
  const std::string& name = report.sides.back().name;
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
  const std::string copy = "~/llama.cpp-" + (after.release ? fmt::format("b{}", after.release->number)
                                                           : after.commit.substr(0, 9));
  // A build from source looks for its libraries where it was built, and an early release does not look.
  constexpr int k_first_with_rpath = 5809;
  const bool finds_libraries = after.release && after.release->number >= k_first_with_rpath;
  return Note{
      {"switch"},
      fmt::format("{} is in a cache, so copy it. The second line then takes the place of llama-server in "
                  "your own command",
                  name),
      {fmt::format("cp -aT {} {}", shell_quote(program.parent_path().string()), copy),
       (finds_libraries ? "" : fmt::format("LD_LIBRARY_PATH={} ", copy)) + copy + "/" + base_name(program)}};
}

}  // namespace bracket
