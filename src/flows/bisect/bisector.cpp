#include "flows/bisect/bisector.hpp"

#include "base/clock.hpp"
#include "base/units.hpp"
#include "engine/progress.hpp"
#include "flows/bisect/page.hpp"
#include "flows/bisect/steps.hpp"

namespace bracket {
namespace {

using Searches = std::vector<FaultSearch*>;

const Measurement* measured(const FaultSearch& search, const BuildPair& pair, int number) {
  return find_or_null(search.measurements,
                      [&](const Measurement& it) { return it.pair == pair && it.number == number; });
}

class Bisector {
 public:
  Bisector(const CheckList& checks, const Builds& builds, BisectJob& job)
      : m_checks(checks),
        m_job(job),
        m_bisection(job.bisection),
        m_builds(builds),
        m_steps(checks, builds, m_bisection, job.options),
        m_start_s(now_s() - m_bisection.seconds) {}

  void run() {
    if (!m_bisection.fault && !survey()) return;
    Searches all = {&m_bisection};
    for (FaultSearch& it : m_bisection.others) all.push_back(&it);
    for (FaultSearch* it : all) *it = {it->fault, std::move(it->measurements)};
    search_among(m_builds.lineage(), all);
    if (const Placement& bad = m_bisection.steps.at(1); bad.result == StepResult::unbuildable)
      throw RunError("the bad build cannot be tested, since {}", bad.detail);
    if (m_bisection.build_range.kind() == BuildKind::release && !m_bisection.build_range.repo.empty())
      go_on_to_commits(all);
    const auto& culprits = m_bisection.culprits;
    const bool is_exact =
        std::ranges::all_of(culprits, [](const Culprit& it) { return it.doubt == Doubt::none; });
    conclude(culprits.empty() ? BisectVerdict::not_reproduced
             : is_exact       ? BisectVerdict::found
                              : BisectVerdict::range,
             "");
  }

 private:
  void conclude(BisectVerdict verdict, const std::string& trouble) {
    m_bisection.verdict = verdict;
    m_bisection.trouble = trouble;
  }

  void say(const std::string& text) const { Progress(m_job.options.is_quiet).say(text); }

  void store() {
    m_bisection.seconds = now_s() - m_start_s;
    save(m_bisection);
  }

  std::string name(const std::string& build) {
    if (!m_bisection.subjects.contains(build)) m_bisection.subjects[build] = m_builds.subject(build);
    return m_bisection.long_name(build);
  }

  bool survey() {
    const BuildRange& build_range = m_bisection.build_range;
    say(fmt::format("comparing {} with {}, to see what is wrong", name(build_range.bad),
                    name(build_range.good)));
    const StepRun done = m_steps.survey(m_job.plan);
    const Run& run = done.run;
    const Report& report = done.report;
    const Strings& patterns = m_job.plan.models[0].checks.cases.patterns;
    // A build that does not even start fails whatever case was asked for.
    const Regression worst =
        worst_suspicion(report, worst_suspicion(report, patterns) ? patterns : Strings());
    m_bisection.origin = run.folder;
    const auto has_change = [&](Change change) {
      return has(mapped(report.cases, &CaseResult::change), change);
    };
    if (!worst && !patterns.empty() && has_change(Change::both_fail) && !has_change(Change::both_pass)) {
      m_bisection.steps = {{build_range.good, StepResult::bad}, {build_range.bad, StepResult::bad}};
      conclude(BisectVerdict::not_reproduced, "");
      return false;
    }
    if (!worst && report.verdict >= Verdict::error) throw RunError("{} (see {})", report.reason, run.folder);
    if (!worst) {
      m_bisection.steps = {
          {build_range.good, StepResult::good},
          {build_range.bad, report.verdict == Verdict::pass ? StepResult::good : StepResult::unknown}};
      conclude(BisectVerdict::not_reproduced, report.reason);
      return false;
    }
    say(fmt::format("{}: {}", name_of(report.verdict), report.reason));
    const Quarry quarry = quarry_of(m_checks, m_job.plan, run, report, worst, patterns);
    Manifest manifest = load_step_plan(m_checks.codec(), m_bisection);
    manifest.plan = m_job.plan = quarry.plan;
    save_step_plan(m_checks.codec(), m_bisection, manifest);
    m_bisection.aim_at(quarry);
    store();
    return true;
  }

  // One build often breaks many cases, so each culprit is first tried for the faults that are left.
  void search_among(const Lineage& lineage, Searches left) {
    while (!left.empty()) {
      FaultSearch& search = *left.front();
      left.erase(left.begin());
      const std::vector<Culprit> culprits = culprits_of(search, lineage);
      for (const Culprit& it : culprits) {
        add_culprit(search, it);
        if (it.doubt <= Doubt::untestable) share_culprit(it, left);
      }
    }
  }

  std::vector<Culprit> culprits_of(FaultSearch& search, const Lineage& lineage) {
    say("looking for the fault in " + search.fault->title());
    const BuildPair ends{lineage.line.front(), lineage.line.back()};
    const SearchHooks hooks{
        [&](const BuildPair& pair, int number) { return observe(search, pair, number, pair == ends); },
        [this](std::size_t suspects) { m_suspects = suspects; },
        [&](const Placement& it) { note(search, it); }};
    return find_culprits(lineage, *search.fault, m_job.plan.margin_pct, hooks);
  }

  void add_culprit(FaultSearch& search, Culprit culprit) {
    if (m_bisection.build_range.kind() >= BuildKind::release) {
      culprit.good_number = number_of_tag(culprit.last_good);
      culprit.bad_number = number_of_tag(culprit.first_bad);
    }
    for (std::size_t i = 0; i < std::min(culprit.suspects.size(), k_most_listed_suspects); ++i)
      name(culprit.suspects[i]);
    search.culprits.push_back(std::move(culprit));
  }

  // Takes the faults that the culprit has too out of those that are left.
  void share_culprit(Culprit culprit, Searches& left) {
    const BuildPair pair{culprit.last_good, culprit.first_bad, true};
    for (FaultSearch* search : left) {
      if (measured(*search, pair, 0) != nullptr) continue;
      const Searches together = filtered(left, [&](const FaultSearch* it) {
        return it == search ||
               (can_share_run(*it->fault, *search->fault) && measured(*it, pair, 0) == nullptr);
      });
      measure(together, pair, 0,
              fmt::format("trying {} for {}", name(pair.new_build),
                          together.size() == 1 ? search->fault->title()
                                               : counted(std::ssize(together), "more case")));
    }
    std::erase_if(left, [&](FaultSearch* it) {
      const PairResult& result = measured(*it, pair, 0)->pair_result;
      if (!has_shown(*it->fault, result)) return false;
      culprit.loss = it->fault->metric ? result.loss : 1;
      add_culprit(*it, culprit);
      return true;
    });
  }

  void go_on_to_commits(const Searches& all) {
    std::vector<std::pair<Culprit, Searches>> gaps;
    for (FaultSearch* search : all) {
      for (const Culprit& it : search->culprits)
        find_or_add(gaps, {it, {}}, [&](const auto& gap) {
          return gap.first.first_bad == it.first_bad && gap.first.last_good == it.last_good;
        }).second.push_back(search);
    }
    for (const auto& [gap, searches] : gaps) look_between(gap, searches);
  }

  // Where the commits do not tell, the two releases stand.
  void look_between(const Culprit& gap, const Searches& searches) {
    const auto earlier = mapped(searches, [](FaultSearch* it) { return std::exchange(it->culprits, {}); });
    std::string trouble =
        "built from source, the two do not differ, so the cause may be in how upstream builds them";
    try {
      const Lineage commits = m_builds.commits_between(gap.last_good, gap.first_bad);
      const Strings suspects = commits.between(commits.line.front(), commits.line.back());
      say(fmt::format("{} between {} and {}", counted(std::ssize(suspects), "commit"), gap.last_good,
                      gap.first_bad));
      if (suspects.size() > 1) search_among(commits, searches);
      for (const Placement& it : searches[0]->steps) {
        if (it.name == commits.line.back() && it.result == StepResult::unbuildable)
          trouble = fmt::format("{} cannot be tested from source, since {}", gap.first_bad, it.detail);
      }
      for (FaultSearch* it : suspects.size() == 1 ? searches : Searches())
        add_culprit(*it, {commits.line.front(), suspects[0], suspects, Doubt::none});
    } catch (const BuildError& error) {
      trouble = error.what();
    } catch (const InputError& error) {
      trouble = error.what();
    } catch (const RunError&) {
      for (std::size_t i = 0; i < searches.size(); ++i) searches[i]->culprits = earlier[i];
      throw;
    }
    for (std::size_t i = 0; i < searches.size(); ++i) {
      auto& culprits = searches[i]->culprits;
      const std::vector<Culprit> commits = std::exchange(culprits, {});
      for (Culprit release : earlier[i]) {
        const bool is_this = release.first_bad == gap.first_bad;
        if (is_this && commits.empty()) release.why_no_commit = trouble;
        if (!is_this || commits.empty()) culprits.push_back(release);
        for (Culprit it : is_this ? commits : std::vector<Culprit>()) {
          it.good_number = release.good_number;
          it.bad_number = release.bad_number;
          if (it.loss == 0) it.loss = release.loss;
          culprits.push_back(it);
        }
      }
    }
  }

  // The ends say little of the time, since they are run twice and may be built from nothing.
  std::string what_is_left(const FaultSearch& search) const {
    std::map<std::string, double> seconds;
    for (const Measurement& it : search.measurements) seconds[it.pair.new_build] += it.seconds;
    if (seconds.size() > 1) seconds.erase(m_bisection.build_range.bad);
    const int steps = steps_for(m_suspects);
    const double left_s = steps * mean(mapped(seconds, [](const auto& it) { return it.second; }));
    return fmt::format("{}, about {}{} left", counted(static_cast<long long>(m_suspects), "suspect"),
                       counted(steps, "step"), seconds.empty() ? "" : " and " + format_seconds(left_s));
  }

  void measure(const Searches& searches, const BuildPair& pair, int number, const std::string& stage) {
    const auto faults = mapped(searches, [](const FaultSearch* it) { return &*it->fault; });
    const std::vector<Measurement> all = m_steps.measure(m_job.plan, faults, pair, number, stage);
    for (std::size_t i = 0; i < searches.size(); ++i) searches[i]->measurements.push_back(all[i]);
    store();
  }

  PairResult observe(FaultSearch& search, const BuildPair& pair, int number, bool is_ends) {
    if (const Measurement* known = measured(search, pair, number)) return known->pair_result;
    const std::string what = pair.confirms ? fmt::format("confirming {} against {}", name(pair.new_build),
                                                         m_bisection.short_name(pair.old_build))
                             : is_ends     ? "reproducing at both ends"
                                           : "trying " + name(pair.new_build);
    measure({&search}, pair, number,
            fmt::format("[{}] {}{}", what_is_left(search), what, number > 0 ? ", once more" : ""));
    return search.measurements.back().pair_result;
  }

  void note(FaultSearch& search, const Placement& placement) {
    Placement& step =
        find_or_add(search.steps, {}, [&](const Placement& it) { return it.name == placement.name; });
    const bool is_news = step.name.empty() || step.result != placement.result;
    step = placement;
    name(step.name);
    const std::string detail = step_detail(*search.fault, step);
    if (is_news)
      say(fmt::format("  {} is {}{}", m_bisection.short_name(step.name), name_of(step.result),
                      detail.empty() ? "" : ": " + shorten(detail, 160)));
    store();
  }

  const CheckList& m_checks;
  BisectJob& m_job;
  Bisection& m_bisection;
  const Builds& m_builds;
  StepRunner m_steps;
  double m_start_s;
  std::size_t m_suspects = 1;
};

}  // namespace

void find_all_culprits(const CheckList& checks, const Builds& builds, BisectJob& job) {
  Bisector(checks, builds, job).run();
}

}  // namespace bracket
