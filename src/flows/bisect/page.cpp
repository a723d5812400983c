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

const Placement* step_of(const FaultSearch& search, const std::string& build) {
  return find_or_null(search.steps, [&](const Placement& it) { return it.name == build; });
}

// One culprit, with all that it is to blame for.
struct Blame {
  Culprit culprit;
  std::vector<std::pair<const Fault*, double>> faults;  // each with its loss
};

// That of the worst fault first.
std::vector<Blame> blames_of(const Bisection& bisection) {
  std::vector<Blame> blames;
  for (const FaultSearch* search : bisection.searches()) {
    for (const Culprit& it : search->culprits)
      find_or_add(blames, {it}, [&](const Blame& known) {
        return known.culprit.first_bad == it.first_bad && known.culprit.last_good == it.last_good;
      }).faults.emplace_back(&*search->fault, it.loss);
  }
  return blames;
}

std::string link_of(const Culprit& culprit) {
  return culprit.bad_number > 0 ? commits_link(culprit.good_number, culprit.bad_number) : "";
}

std::string kind_of(const Bisection& bisection, const Culprit& culprit) {
  const BuildRange& range = bisection.build_range;
  return name_of(range.is_commit(culprit.first_bad) ? BuildKind::commit : range.kind());
}

std::string deed_of(const Bisection& bisection, const Fault& fault, double loss) {
  const bool has_models = std::ranges::any_of(bisection.others, [&](const FaultSearch& it) {
    return it.fault->focus.model != bisection.fault->focus.model;
  });
  const std::string with = has_models ? " with " + fault.focus.model : "";
  if (fault.metric) return fmt::format("makes {} {}{}", fault.title(), loss_text(fault, loss), with);
  if (fault.check != k_launch_cases) return "breaks " + fault.title() + with;
  return (fault.name == "start" ? "keeps the server from starting"
          : fault.name == "gpu" ? "leaves the model on the CPU"
                                : "brings the server down") +
         with;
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
  if (bisection.build_range.is_commit(culprit.first_bad) ||
      bisection.build_range.kind() != BuildKind::release)
    return "those in between cannot be judged";
  return fmt::format(
      "none of the numbers that were looked up in between has a {} archive. The same search again looks up "
      "others",
      bisection.build_range.backend);
}

std::string culprit_text(const Bisection& bisection, const Culprit& culprit) {
  const std::string deed = deed_of(bisection, *bisection.fault, culprit.loss);
  if (culprit.doubt == Doubt::none) return bisection.long_name(culprit.first_bad) + " " + deed;
  if (culprit.doubt == Doubt::parted)
    return fmt::format(
        "what {} is already in {}, where the two ends part, and the good one has a fix; merge that, or give "
        "an older --good",
        deed, bisection.long_name(culprit.first_bad));
  return fmt::format("one of the {} after {}, up to {}, {}; {}",
                     counted(std::ssize(culprit.suspects), kind_of(bisection, culprit)),
                     bisection.short_name(culprit.last_good), bisection.short_name(culprit.first_bad), deed,
                     why_no_closer(bisection, culprit));
}

std::string others_text(const Bisection& bisection) {
  const auto own = std::ranges::count_if(bisection.others, [&](const FaultSearch& it) {
    return !it.culprits.empty() && it.culprits[0].suspects == bisection.culprits[0].suspects;
  });
  const auto elsewhere =
      std::ranges::count_if(bisection.others, [](const FaultSearch& it) { return !it.culprits.empty(); }) -
      own;
  return (own > 0 ? fmt::format("; {} came at the same point", counted(own, "more regression")) : "") +
         (elsewhere > 0 ? fmt::format("; {} came with other builds", counted(elsewhere, "more regression"))
                        : "");
}

std::string why_not_reproduced(const Bisection& bisection) {
  const BuildRange& build_range = bisection.build_range;
  const std::string bad = bisection.short_name(build_range.bad);
  const std::string good = bisection.short_name(build_range.good);
  if (step_of(bisection, build_range.good)->result == StepResult::bad)
    return bisection.own_flags.empty()
               ? fmt::format("{} fails too, as {} does; give an older --good", good, bad)
               : fmt::format("with the bad side's flags, {} fails too, so the cause may be in those: {}",
                             good, bisection.own_flags);
  if (!bisection.fault)
    return fmt::format("{} shows no regression against {}: {}", bad, good, bisection.trouble);
  const std::string detail = step_detail(*bisection.fault, *step_of(bisection, build_range.bad));
  return fmt::format("with the same command line, {} does not show the fault in {} against {}{}", bad,
                     bisection.fault->title(), good,
                     detail.empty() ? "" : " (" + shorten(detail, 200) + ")") +
         (bisection.own_flags.empty() ? "" : "; the cause may be in the flags: " + bisection.own_flags);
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

Table steps_table(const Bisection& bisection, const FaultSearch& search) {
  Table table{
      fmt::format("Steps{}, each against {}", bisection.others.empty() ? "" : " for " + search.fault->title(),
                  bisection.short_name(bisection.build_range.good)),
      {{name_of(bisection.build_range.kind())}, {"result"}, {"run"}}};
  for (const Placement& step : search.steps) {
    const Tone tone = step.result == StepResult::good  ? Tone::good
                      : step.result == StepResult::bad ? Tone::bad
                                                       : Tone::unsure;
    const std::string subject = shorten(variable(bisection.subjects, step.name), 44);
    table.rows.push_back({{bisection.short_name(step.name) + (subject.empty() ? "" : " " + subject)},
                          {name_of(step.result), tone},
                          {base_name(bisection.folder_of(search, step.name))}});
    table.remarks.push_back(search.fault ? shorten(step_detail(*search.fault, step), 160) : "");
  }
  return table;
}

Note culprit_note(const Bisection& bisection, const Culprit& culprit) {
  const auto line = [&](const std::string& build) {
    return std::string(trim(build + " " + variable(bisection.subjects, build)));
  };
  if (culprit.doubt == Doubt::none)
    return {{"first bad"},
            fmt::format("confirmed against {}, {} just before it", bisection.short_name(culprit.last_good),
                        number_of_tag(culprit.first_bad) == culprit.bad_number && culprit.bad_number > 0
                            ? "the " + kind_of(bisection, culprit)
                            : "which comes"),
            {line(culprit.first_bad)}};
  Note note{{"suspects"}, "these cannot be ruled out", mapped(culprit.suspects, line)};
  if (note.verbatim.size() > k_most_listed_suspects) {
    note.verbatim.resize(k_most_listed_suspects);
    note.verbatim.push_back(
        fmt::format("and {} more, which -o json lists", culprit.suspects.size() - k_most_listed_suspects));
  }
  return note;
}

void add_blame(Page& page, const Bisection& bisection, const Blame& blame) {
  const Culprit& culprit = blame.culprit;
  page.news.push_back(culprit_note(bisection, culprit));
  page.news.back().label.tone = Tone::bad;
  if (!bisection.others.empty())
    page.news.push_back(
        {{"to blame for"},
         counted(std::ssize(blame.faults), "regression"),
         mapped(blame.faults, [&](const auto& it) { return deed_of(bisection, *it.first, it.second); })});
  if (culprit.bad_number > 0)
    page.news.push_back({{"commits"},
                         fmt::format("those after b{}, up to b{}", culprit.good_number, culprit.bad_number),
                         {link_of(culprit)}});
  if (!culprit.why_no_commit.empty())
    page.news.push_back({{"no commit", Tone::unsure}, culprit.why_no_commit});
}

// Faults that did not show again, or that the search did not get to.
void add_open_faults(Page& page, const Bisection& bisection) {
  Strings titles;
  for (const FaultSearch& it : bisection.others) {
    if (it.culprits.empty()) titles.push_back(it.fault->title());
  }
  if (!titles.empty())
    page.news.push_back({{"not found", Tone::unsure},
                         bisection.is_finished() ? "these did not show again between the two ends"
                                                 : "the search did not get to these",
                         titles});
}

Json json_of(const Fault& fault) {
  return {{"check", fault.check},
          {"name", fault.name},
          {"metric", fault.metric ? Json(name_of(*fault.metric)) : Json()}};
}

Json delta_json(const Fault& fault, std::optional<double> loss) {
  return loss && fault.metric ? Json(delta_pct(fault, *loss)) : Json();
}

Json json_of(const Blame& blame) {
  const Culprit& it = blame.culprit;
  const auto faults = mapped(blame.faults, [](const auto& own) {
    Json json = json_of(*own.first);
    json.update({{"model", own.first->focus.model}, {"delta_pct", delta_json(*own.first, own.second)}});
    return json;
  });
  return {{"last_good", it.last_good}, {"first_bad", it.first_bad},
          {"suspects", it.suspects},   {"delta_pct", faults[0].at("delta_pct")},
          {"faults", faults},          {"link", it.bad_number > 0 ? Json(link_of(it)) : Json()}};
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
         join(texts, ". Then ") + others_text(bisection);
}

Strings first_bad_commits(const Bisection& bisection, const FaultSearch& search) {
  return mapped(search.culprits, [&](const Culprit& it) {
    const bool are_commits = bisection.build_range.is_commit(it.first_bad);
    const auto name = [&](const std::string& build) {
      return are_commits ? build : "the build " + base_name(fs::path(build + "/").parent_path());
    };
    if (!are_commits && it.bad_number > 0)
      return fmt::format("One of those after {} (good), up to {} (bad): {}", it.last_good, it.first_bad,
                         link_of(it));
    if (it.doubt == Doubt::parted) return fmt::format("{} or an earlier one", name(it.first_bad));
    if (it.doubt != Doubt::none || !are_commits)
      return fmt::format("After {}, up to {}", name(it.last_good), name(it.first_bad));
    return fmt::format("{} ({}), confirmed against its parent {}", it.first_bad,
                       variable(bisection.subjects, it.first_bad), bisection.short_name(it.last_good));
  });
}

Page lay_out(const Bisection& bisection) {
  Page page{.verdict = bisect_headline(bisection.verdict), .reason = reason_of(bisection)};
  for (const Blame& it : blames_of(bisection)) add_blame(page, bisection, it);
  add_open_faults(page, bisection);
  Strings builds;
  for (const FaultSearch* it : bisection.searches()) {
    if (!it->steps.empty()) page.tables.push_back(steps_table(bisection, *it));
    for (const Placement& step : it->steps) add_once(builds, step.name);
  }
  if (bisection.build_range.kind() == BuildKind::image)
    page.notes.push_back(
        {{"note", Tone::quiet},
         "the images of these steps are still there; `docker rmi` or `podman rmi` frees their room"});
  if (!bisection.after_problem.empty())
    page.errors.push_back({{"error", Tone::bad}, bisection.after_problem + ". Your own server may be down"});
  if (!bisection.build_range.repo.empty())
    page.notes.push_back(
        {{"note", Tone::quiet}, "each commit was built " + bisection.build_range.recipe.note});
  if (bisection.other_faults > 0)
    page.notes.push_back({{"note", Tone::quiet},
                          fmt::format("the run has {}, which were not searched for. --case picks them",
                                      counted(bisection.other_faults, "more regression")),
                          {"llama-bracket report " + shell_quote(bisection.origin)}});
  page.footer = {
      fmt::format("{} in {}", counted(std::ssize(builds), "build"), format_seconds(bisection.seconds)),
      "Records and logs: " + bisection.folder};
  const std::string folder = shell_quote(bisection.folder);
  if (!bisection.is_finished())
    page.next_steps = {{{"resume"}, "this goes on from the last step", {"llama-bracket resume " + folder}}};
  else if (!bisection.culprits.empty())
    page.next_steps = {
        {{"report"}, "this writes the bug report", {"llama-bracket report " + folder + " -o issue"}}};
  const bool has_gap = std::ranges::any_of(
      bisection.culprits, [](const Culprit& it) { return it.bad_number > it.good_number + 1; });
  if (has_gap && bisection.is_finished() && bisection.build_range.kind() == BuildKind::release &&
      bisection.build_range.repo.empty())
    page.next_steps.push_back(
        {{"commit"},
         "with a compiler and a clone of llama.cpp, add this to the command to find the commit",
         {"--repo ~/llama.cpp"}});
  return page;
}

std::string render_json(const Bisection& bisection) {
  const auto or_null = [&](std::string Culprit::*build) {
    return bisection.culprits.empty() ? Json() : Json(bisection.culprits[0].*build);
  };
  Strings suspects;
  for (const Culprit& it : bisection.culprits) append(suspects, it.suspects);
  const Json culprits = mapped(blames_of(bisection), [](const Blame& it) { return json_of(it); });
  Json steps = Json::array();
  for (const Placement& it : bisection.steps)
    steps.push_back({{"name", it.name},
                     {"result", name_of(it.result)},
                     {"folder", bisection.folder_of(bisection, it.name)},
                     {"delta_pct", delta_json(bisection.fault.value_or(Fault()), it.loss)},
                     {"detail", it.detail}});
  return to_text({{"format", bisection.format},
                  {"verdict", name_of(bisection.verdict)},
                  {"reason", reason_of(bisection)},
                  {"fault", bisection.fault ? json_of(*bisection.fault) : Json()},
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
