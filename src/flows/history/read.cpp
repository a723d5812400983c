#include <atomic>
#include <thread>

#include "base/error.hpp"
#include "data/store/results.hpp"
#include "data/store/run_folder.hpp"
#include "data/store/summary_file.hpp"
#include "flows/history/history.hpp"
#include "flows/job/run_summary.hpp"
#include "report/analyze.hpp"

namespace bracket {
namespace {

constexpr unsigned k_most_threads = 8;

struct Found {
  std::optional<RunSummary> summary;
  std::string problem;
};

Found read_run(const CheckList& checks, const fs::path& folder) {
  try {
    auto summary = read_summary(folder);
    if (!summary) {
      const Run run = load_run(checks.codec(), folder);
      summary = summarize_run(checks, run, analyze(checks, run));
      if (!is_running(folder)) renew_summary(folder, *summary);
    }
    summary->name = folder.filename();
    return {std::move(summary)};
  } catch (const std::exception& error) {
    return {.problem = dynamic_cast<const InputError*>(&error) != nullptr
                           ? error.what()
                           : fmt::format("'{}': {}", folder.string(), error.what())};
  }
}

}  // namespace

std::optional<RunSummary> summary_in(const CheckList& checks, const fs::path& folder) {
  return read_run(checks, folder).summary;
}

History read_history(const CheckList& checks, const fs::path& results) {
  // For runs that began in the same second.
  std::vector<std::pair<fs::file_time_type, fs::path>> folders;
  std::error_code ignored;
  for (auto& folder : run_folders(results))
    folders.emplace_back(fs::last_write_time(folder / k_records, ignored), std::move(folder));
  std::ranges::sort(folders);
  std::vector<Found> found(folders.size());
  {
    std::atomic<std::size_t> next = 0;
    std::vector<std::jthread> threads(std::clamp(std::thread::hardware_concurrency(), 1U, k_most_threads));
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (std::size_t i = next++; i < folders.size(); i = next++)
          found[i] = read_run(checks, folders[i].second);
      });
    }
  }
  std::vector<RunSummary> runs;
  Strings problems;
  for (auto& it : found)
    it.summary ? runs.push_back(std::move(*it.summary)) : problems.push_back(std::move(it.problem));
  if (runs.empty()) {
    throw InputError(
        !problems.empty() ? problems[0]
        : is_file(results / k_manifest)
            ? fmt::format("'{}' is a single run; give the folder that holds it, or use report",
                          results.string())
            : fmt::format("'{}' holds no run; give the folder that your runs are in", results.string()));
  }
  History history = trace_history(std::move(runs));
  history.folder = fs::canonical(results);
  history.unreadable = std::move(problems);
  return history;
}

}  // namespace bracket
