#include "flows/history/known.hpp"

#include <deque>

#include "data/store/results.hpp"
#include "data/store/run_folder.hpp"
#include "flows/history/history.hpp"
#include "report/page.hpp"

namespace bracket {
namespace {

// The earlier runs, each read once, and only when it is needed.
class Nights {
 public:
  explicit Nights(std::function<std::optional<RunSummary>()> next) : m_next(std::move(next)) {}

  const RunSummary* at(std::size_t age) {
    while (m_runs.size() <= age) {
      auto run = m_next();
      if (!run) return nullptr;
      m_runs.push_back(std::move(*run));
    }
    return &m_runs[age];
  }

 private:
  std::function<std::optional<RunSummary>()> m_next;
  std::deque<RunSummary> m_runs;
};

// Another probe may keep its runs in the same folder.
bool asks_the_same(const RunSummary& one, const RunSummary& other, const std::string& model) {
  return model.empty() ? one.plans == other.plans
                       : variable(one.plans, model) == variable(other.plans, model);
}

const Complaint* same_problem(const RunSummary& run, const Complaint& problem) {
  return find_or_null(
      run.problems, [&](const Complaint& it) { return it.key == problem.key && it.model == problem.model; });
}

// A run that could not measure, or whose build did not start, says nothing of the cases.
bool could_have_seen(const RunSummary& run, const Complaint& problem) {
  const auto sides = std::ranges::count(run.setups, problem.model, &Setup::model);
  const bool went_down =
      std::ranges::any_of(run.problems, [](const Complaint& it) { return it.model.empty(); });
  return problem.model.empty() ||
         (run.verdict != Verdict::error && !run.is_partial && (!went_down || sides > 1));
}

bool is_worse(const Complaint& now, const Complaint& before, double margin_pct) {
  return now.is_proven && (now.harm > before.harm ||
                           now.loss - before.loss > std::max(now.doubt + before.doubt, margin_pct / 100));
}

// Empty when the last run that could tell did not have it, or not as badly. A night that could not decide
// neither breaks the row nor begins it.
std::string first_night(const RunSummary& run, const Complaint& problem, Nights& nights) {
  std::string since;
  for (std::size_t age = 0; const RunSummary* night = nights.at(age); ++age) {
    if (!asks_the_same(run, *night, problem.model)) continue;
    const Complaint* before = same_problem(*night, problem);
    if (before == nullptr ? !could_have_seen(*night, problem) : problem.is_proven && !before->is_proven)
      continue;
    if (before == nullptr || is_worse(problem, *before, run.margin_pct)) break;
    since = night->created.substr(0, night->created.find('T'));
  }
  return since;
}

// A skipped night has no folder. It leaves its mark on the report of the run that stood in for it.
fs::file_time_type last_told(const fs::path& folder) {
  std::error_code ignored;
  return std::max(fs::last_write_time(folder / k_records, ignored),
                  fs::last_write_time(folder / "report.md", ignored));
}

void add_known_lines(Page& page, const Phrase& label, const Strings& texts) {
  constexpr std::size_t k_most_lines = 3;
  for (std::size_t i = 0; i < std::min(texts.size(), k_most_lines); ++i) {
    const std::size_t more = i + 1 == k_most_lines ? texts.size() - k_most_lines : 0;
    page.news.push_back({label, texts[i] + (more > 0 ? fmt::format(" (and {} more)", more) : "")});
  }
}

}  // namespace

Novelty novelty_of(const RunSummary& run, const std::function<std::optional<RunSummary>()>& earlier) {
  Nights nights(earlier);
  Novelty novelty;
  const bool has_proof = std::ranges::any_of(run.problems, &Complaint::is_proven);
  for (const Complaint& problem : run.problems) {
    // Beside a failure, which cells the noise has left open tonight is no news.
    if (has_proof && !problem.is_proven && problem.doubt > 0) continue;
    const std::string since = first_night(run, problem, nights);
    if (since.empty()) {
      novelty.fresh.push_back(problem.text);
      continue;
    }
    novelty.known.push_back({problem.text, since});
    novelty.since = novelty.since.empty() ? since : std::min(novelty.since, since);
  }
  for (std::size_t age = 0; const RunSummary* night = novelty.known.empty() ? nullptr : nights.at(age);
       ++age) {
    if (night->plans != run.plans || night->verdict == Verdict::error) continue;
    for (const Complaint& it : night->problems) {
      if (it.is_proven && same_problem(run, it) == nullptr && could_have_seen(run, it))
        novelty.gone.push_back(it.text);
    }
    break;
  }
  return novelty;
}

std::optional<Novelty> find_known(const CheckList& checks, const Report& report) {
  const auto own = report.verdict == Verdict::pass ? std::nullopt : summary_in(checks, report.folder);
  if (!own) return std::nullopt;
  auto folders = run_folders(fs::path(report.folder).parent_path());
  if (!report.was_skipped) std::erase(folders, report.folder);
  std::ranges::reverse(folders);
  std::ranges::stable_sort(folders, std::greater(), last_told);
  auto next = folders.begin();
  Novelty novelty = novelty_of(*own, [&] {
    std::optional<RunSummary> summary;
    while (!summary && next != folders.end()) summary = summary_in(checks, *next++);
    return summary;
  });
  return novelty.known.empty() ? std::nullopt : std::optional(std::move(novelty));
}

void note_told_again(const Report& report) {
  std::error_code ignored;
  fs::last_write_time(fs::path(report.folder) / "report.md", fs::file_time_type::clock::now(), ignored);
}

std::string known_reason(const Novelty& novelty) {
  if (novelty.fresh.empty())
    return fmt::format("known since {}, and nothing is new: {}", novelty.since, novelty.known[0].text);
  return fmt::format("new since the last run: {}{}; {} known since {}", novelty.fresh[0],
                     novelty.fresh.size() > 1 ? fmt::format(", and {} more", novelty.fresh.size() - 1) : "",
                     counted(std::ssize(novelty.known), "other problem"), novelty.since);
}

Page lay_out(const Report& report, const Novelty& novelty) {
  const Page whole = lay_out(report);
  Page page{.verdict = whole.verdict,
            .reason = novelty.fresh.empty() ? "known since " + novelty.since + ", and nothing is new"
                                            : fmt::format("{} since the last run",
                                                          counted(std::ssize(novelty.fresh), "new problem"))};
  if (whole.sides.size() <= 2 && !whole.sides.empty())
    page.sides = {{whole.sides.back().label, whole.sides.back().text}};
  add_known_lines(page, {"new", Tone::bad}, novelty.fresh);
  add_known_lines(page, {"known"}, mapped(novelty.known, [](const KnownProblem& it) {
                    return fmt::format("since {}, {}", it.since, it.text);
                  }));
  add_known_lines(page, {"gone", Tone::good}, novelty.gone);
  if (report.was_skipped)
    page.footer.emplace_back("No build or model has changed since the last run, so nothing was measured.");
  page.footer.push_back("The whole report: llama-bracket report " + shell_quote(report.folder));
  return page;
}

}  // namespace bracket
