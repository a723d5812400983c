#include "judge/worst.hpp"
#include "llama/command_line/side.hpp"
#include "report/first_screen.hpp"

namespace bracket {
namespace {

// The first part of its path that no other side's has.
std::string own_folder(const Plan& plan, const Side& side) {
  if (!side.is_local() || side.live) return "";
  for (const fs::path& part : fs::path(side.command.program).parent_path()) {
    const auto has_it = [&](const Side& other) {
      return &other != &side && (!other.is_local() || has(fs::path(other.command.program), part));
    };
    if (plan.compares() && std::ranges::none_of(plan.sides, has_it) &&
        !is_one_of(part.string(), {"/", "bin", "build", "home", "root", "tmp", "opt", "usr", "local"}))
      return part.string();
  }
  return "";
}

}  // namespace

void name_sides(const Plan& plan, Report& report) {
  Strings names;
  for (std::size_t i = 0; i < report.sides.size(); ++i) {
    const Side& side = plan.sides[i];
    const bool is_unnamed = side.label == default_label(i) && plan.sides.size() <= 2;
    const int number = build_number(plan, report, side.label);
    const Strings ways = {is_unnamed ? "" : side.label, number > 0 ? fmt::format("b{}", number) : "",
                          side.commit.substr(0, 9), is_unnamed ? own_folder(plan, side) : "", side.label};
    names.push_back(*std::ranges::find_if_not(ways, &std::string::empty));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_shared = names.size() == 2 && names[0] == names[1];
    report.sides[i].name = is_shared || contains(names[i], " ") ? report.sides[i].side : names[i];
  }
}

}  // namespace bracket
