#include "flows/job/run_summary.hpp"

namespace bracket {
namespace {

// Figures, ports and dates differ from night to night.
std::string without_digits(std::string text) {
  std::erase_if(text, [](unsigned char it) { return std::isdigit(it) != 0; });
  return shorten(text, 120);
}

}  // namespace

std::vector<Complaint> problems_of(const Report& report) {
  std::vector<Complaint> problems;
  if (report.verdict == Verdict::pass) return problems;
  const auto where = [&](const std::string& side) { return report.sides.size() > 2 ? side + ": " : ""; };
  const auto add = [&](const std::string& model, const std::string& key, const std::string& text,
                       bool is_proven, Harm harm) -> Complaint& {
    return problems.emplace_back(Complaint{model, key,
                                           (model.empty() ? "" : report.about(model)) + shorten(text, 200),
                                           is_proven, static_cast<int>(harm)});
  };
  for (const CaseResult& it : report.cases) {
    if (!it.blocks) continue;
    const std::string name = fmt::format("{}{} case {}", where(it.side), it.check, it.name);
    const bool is_proven = it.change != Change::inconclusive;
    add(it.model, name,
        fmt::format("{} {} ({})", name, is_proven ? "fails" : "may be broken", shorten(it.summary, 130)),
        is_proven, it.harm);
  }
  for (const Cell& it : report.cells) {
    const bool is_slower = it.can_regress() && it.verdict == CellVerdict::slower;
    if (!it.gain || !(is_slower || (it.must_be_decided() && it.verdict == CellVerdict::inconclusive)))
      continue;
    const std::string name = where(it.side) + it.name();
    Complaint& problem =
        add(it.model, name, is_slower ? name + " is " + it.loss_text() : where(it.side) + it.doubt(),
            is_slower, Harm::wait);
    problem.loss = -it.gain->estimate;
    problem.doubt = it.gain->half_width;
  }
  for (const Finding& it : report.findings) {
    const std::string line = split(it.message, '\n')[0];
    if (it.severity == Severity::error) add("", without_digits(line), line, true, Harm::server);
  }
  // Whatever else it fails for has no case and no cell.
  for (const Reason& it : report.reasons) {
    const bool is_proven = it.effect > Effect::inconclusive;
    const bool is_told = std::ranges::any_of(problems, [&](const Complaint& own) {
      return (own.model == it.model || it.model.empty() || (own.model.empty() && !report.is_roster())) &&
             (own.is_proven || !is_proven);
    });
    if (it.effect >= Effect::inconclusive && !is_told)
      add(it.model, fmt::format("{} {} {}", name_of(it.ground), it.check, it.name),
          (it.side.empty() ? "" : where(it.side)) + it.text, is_proven, Harm::request);
  }
  std::ranges::stable_sort(problems, std::greater(),
                           [](const Complaint& it) { return std::tuple(it.is_proven, it.harm, it.loss); });
  return problems;
}

}  // namespace bracket
