#include "flows/bisect/page.hpp"

#include "base/json.hpp"
#include "base/units.hpp"

namespace bracket {
namespace {

// As the reports have it: a rate gets slower, and a time longer.
double delta_pct(const Fault& fault, double loss) {
  return 100 * std::expm1(fault.is_a_time ? loss : -loss);
}

std::string loss_text(const Fault& fault, double loss) {
  return fmt::format("{:.1f}% {}", std::abs(delta_pct(fault, loss)),
                     fault.is_a_time ? (loss < 0 ? "shorter" : "longer") : (loss < 0 ? "faster" : "slower"));
}

const Placement* step_of(const Bisection& bisection, const std::string& build) {
  return find_or_null(bisection.steps, [&](const Placement& it) { return it.name == build; });
}

std::string why_no_closer(const Bisection& bisection, const Culprit& culprit) {
  if (culprit.doubt == Doubt::unconfirmed)
    return bisection.fault->metric
               ? "no single one shows the loss: it may have come bit by bit, or the machine is too noisy"
               : "no single one showed it again beside its parent";
  for (const auto& suspect : culprit.suspects) {
    const Placement* step = step_of(bisection, suspect);
    if (step != nullptr && step->result > StepResult::bad)
      return fmt::format("those in between cannot be judged ({}: {})", bisection.short_name(suspect),
                         shorten(step->detail, 160));
  }
  return "those in between cannot be judged";
}

std::string culprit_text(const Bisection& bisection, const Culprit& culprit) {
  const Fault& fault = *bisection.fault;
  const std::string deed =
      fault.metric ? fmt::format("makes {} {}", fault.title(), loss_text(fault, culprit.loss))
      : fault.check == k_launch_cases
          ? (fault.name == "start" ? "keeps the server from starting" : "brings the server down")
          : "breaks " + fault.title();
  if (culprit.doubt == Doubt::none) return bisection.long_name(culprit.first_bad) + " " + deed;
  if (culprit.doubt == Doubt::parted)
    return fmt::format(
        "what {} is already in {}, where the two ends part, and the good one has a fix; merge that, or give "
        "an older --good",
        deed, bisection.long_name(culprit.first_bad));
  return fmt::format(
      "one of the {} after {}, up to {}, {}; {}",
      counted(std::ssize(culprit.suspects), bisection.build_range.repo.empty() ? "build" : "commit"),
      bisection.short_name(culprit.last_good), bisection.short_name(culprit.first_bad), deed,
      why_no_closer(bisection, culprit));
}

std::string why_not_reproduced(const Bisection& bisection) {
  const BuildRange& build_range = bisection.build_range;
  const std::string bad = bisection.short_name(build_range.bad);
  const std::string good = bisection.short_name(build_range.good);
  if (step_of(bisection, build_range.good)->result == StepResult::bad)
    return fmt::format("{} fails too, as {} does; give an older --good", good, bad);
  if (!bisection.fault)
    return fmt::format("{} shows no regression against {}: {}", bad, good, bisection.trouble);
  const std::string detail = step_detail(*bisection.fault, *step_of(bisection, build_range.bad));
  return fmt::format("with the same command line, {} does not show the fault in {} against {}{}", bad,
                     bisection.fault->title(), good, detail.empty() ? "" : " (" + shorten(detail, 200) + ")");
}

Phrase bisect_headline(BisectVerdict verdict) {
  switch (verdict) {
    case BisectVerdict::found:
      return {"FOUND", Tone::good};
    case BisectVerdict::range:
      return {"NARROWED to a range", Tone::unsure};
    case BisectVerdict::not_reproduced:
      return {"NOT REPRODUCED", Tone::unsure};
    case BisectVerdict::error:
      break;
  }
  return {"ERROR, the search did not finish", Tone::bad};
}

Table steps_table(const Bisection& bisection) {
  Table table{fmt::format("Steps, each against {}", bisection.short_name(bisection.build_range.good)),
              {{bisection.build_range.repo.empty() ? "build" : "commit"}, {"result"}, {"run"}}};
  for (const Placement& step : bisection.steps) {
    const Tone tone = step.result == StepResult::good  ? Tone::good
                      : step.result == StepResult::bad ? Tone::bad
                                                       : Tone::unsure;
    const std::string subject = shorten(variable(bisection.subjects, step.name), 44);
    table.rows.push_back({{bisection.short_name(step.name) + (subject.empty() ? "" : " " + subject)},
                          {name_of(step.result), tone},
                          {base_name(bisection.folder_of(step.name))}});
    table.remarks.push_back(bisection.fault ? shorten(step_detail(*bisection.fault, step), 160) : "");
  }
  return table;
}

Note culprit_note(const Bisection& bisection, const Culprit& culprit) {
  const auto line = [&](const std::string& build) {
    return std::string(trim(build + " " + variable(bisection.subjects, build)));
  };
  if (culprit.doubt == Doubt::none)
    return {{"first bad"},
            fmt::format("confirmed against {}, which comes just before it",
                        bisection.short_name(culprit.last_good)),
            {line(culprit.first_bad)}};
  Note note{{"suspects"}, "these cannot be ruled out", mapped(culprit.suspects, line)};
  if (note.verbatim.size() > k_most_listed_suspects) {
    note.verbatim.resize(k_most_listed_suspects);
    note.verbatim.push_back(
        fmt::format("and {} more, which -o json lists", culprit.suspects.size() - k_most_listed_suspects));
  }
  return note;
}

}  // namespace

std::string step_detail(const Fault& fault, const Placement& step) {
  if (!step.loss || !fault.metric) return step.detail;
  if (std::abs(*step.loss) < 0.0005) return step.detail;
  return loss_text(fault, *step.loss) + (step.detail.empty() ? "" : ", " + step.detail);
}

std::string reason_of(const Bisection& bisection) {
  if (bisection.verdict == BisectVerdict::error) return bisection.trouble;
  if (bisection.verdict == BisectVerdict::not_reproduced) return why_not_reproduced(bisection);
  const auto texts =
      mapped(bisection.culprits, [&](const Culprit& it) { return culprit_text(bisection, it); });
  return (texts.size() > 1 ? fmt::format("the loss came in {} steps. ", texts.size()) : "") +
         join(texts, ". Then ");
}

Strings first_bad_commits(const Bisection& bisection) {
  const bool are_commits = !bisection.build_range.repo.empty();
  const auto name = [&](const std::string& build) {
    return are_commits ? build : "the build " + base_name(fs::path(build + "/").parent_path());
  };
  return mapped(bisection.culprits, [&](const Culprit& it) {
    if (it.doubt == Doubt::parted) return fmt::format("{} or an earlier one", name(it.first_bad));
    if (it.doubt != Doubt::none || !are_commits)
      return fmt::format("After {}, up to {}", name(it.last_good), name(it.first_bad));
    return fmt::format("{} ({}), confirmed against its parent {}", it.first_bad,
                       variable(bisection.subjects, it.first_bad), bisection.short_name(it.last_good));
  });
}

Page lay_out(const Bisection& bisection) {
  Page page{.verdict = bisect_headline(bisection.verdict), .reason = reason_of(bisection)};
  for (const Culprit& it : bisection.culprits) page.news.push_back(culprit_note(bisection, it));
  if (!bisection.steps.empty()) page.tables = {steps_table(bisection)};
  if (!bisection.after_problem.empty())
    page.errors.push_back({{"error", Tone::bad}, bisection.after_problem + ". Your own server may be down"});
  if (!bisection.build_range.repo.empty())
    page.notes.push_back(
        {{"note", Tone::quiet}, "each commit was built " + bisection.build_range.recipe.note});
  if (bisection.other_faults > 0)
    page.notes.push_back(
        {{"note", Tone::quiet},
         fmt::format("the two ends differ in {}, perhaps from other commits. --case picks one",
                     counted(bisection.other_faults, "more regression")),
         {"llama-bracket report " + shell_quote(bisection.origin)}});
  page.footer = {fmt::format("{} in {}", counted(std::ssize(bisection.steps), "build"),
                             format_seconds(bisection.seconds)),
                 "Records and logs: " + bisection.folder};
  const std::string folder = shell_quote(bisection.folder);
  if (!bisection.is_finished())
    page.next_steps = {{{"resume"}, "this goes on from the last step", {"llama-bracket resume " + folder}}};
  else if (!bisection.culprits.empty())
    page.next_steps = {
        {{"report"}, "this writes the bug report", {"llama-bracket report " + folder + " -o issue"}}};
  return page;
}

std::string render_json(const Bisection& bisection) {
  const auto or_null = [&](std::string Culprit::*build) {
    return bisection.culprits.empty() ? Json() : Json(bisection.culprits[0].*build);
  };
  const auto metric = bisection.fault.value_or(Fault()).metric;
  const auto delta_of = [&](std::optional<double> loss) {
    return loss && metric ? Json(delta_pct(*bisection.fault, *loss)) : Json();
  };
  Strings suspects;
  Json culprits = Json::array();
  for (const Culprit& it : bisection.culprits) {
    append(suspects, it.suspects);
    culprits.push_back({{"last_good", it.last_good},
                        {"first_bad", it.first_bad},
                        {"suspects", it.suspects},
                        {"delta_pct", delta_of(it.loss)}});
  }
  Json steps = Json::array();
  for (const Placement& it : bisection.steps)
    steps.push_back({{"name", it.name},
                     {"result", name_of(it.result)},
                     {"folder", bisection.folder_of(it.name)},
                     {"delta_pct", delta_of(it.loss)},
                     {"detail", it.detail}});
  Json fault;
  if (bisection.fault)
    fault = {{"check", bisection.fault->check},
             {"name", bisection.fault->name},
             {"metric", metric ? Json(name_of(*metric)) : Json()}};
  return to_text({{"format", bisection.format},
                  {"verdict", name_of(bisection.verdict)},
                  {"reason", reason_of(bisection)},
                  {"fault", fault},
                  {"last_good", or_null(&Culprit::last_good)},
                  {"first_bad", or_null(&Culprit::first_bad)},
                  {"suspects", suspects},
                  {"culprits", culprits},
                  {"steps", steps},
                  {"created", bisection.created},
                  {"seconds", bisection.seconds},
                  {"folder", bisection.folder}},
                 2) +
         "\n";
}

}  // namespace bracket
