#include <regex>

#include "llama/command_line/side.hpp"
#include "report/first_screen.hpp"

namespace bracket {
namespace {

// A build from an archive of the source, or from a shallow clone, has a small number that means nothing.
std::string build_number(const SideResult& side) {
  static const std::regex k_number(R"(b?(\d{4,6})\b)");
  std::smatch found;
  const std::string version = side.build ? side.build->version : "";
  return std::regex_search(version, found, k_number, std::regex_constants::match_continuous)
             ? "b" + found[1].str()
             : "";
}

// The first part of its path that no other side's has.
std::string own_folder(const Plan& plan, const Side& side) {
  if (!side.is_local() || side.live) return "";
  for (const fs::path& part : fs::path(side.command.program).parent_path()) {
    const auto has_it = [&](const Side& other) {
      return &other != &side && (!other.is_local() || has(fs::path(other.command.program), part));
    };
    if (plan.compares() && std::ranges::none_of(plan.sides, has_it) &&
        !is_one_of(part.string(), {"/", "bin", "build", "home", "opt", "usr", "local"}))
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
    const Strings ways = {is_unnamed ? "" : side.label, build_number(report.sides[i]),
                          side.commit.substr(0, 9), is_unnamed ? own_folder(plan, side) : "", side.label};
    names.push_back(*std::ranges::find_if_not(ways, &std::string::empty));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_shared = names.size() == 2 && names[0] == names[1];
    report.sides[i].name = is_shared || contains(names[i], " ") ? report.sides[i].side : names[i];
  }
}

}  // namespace bracket
