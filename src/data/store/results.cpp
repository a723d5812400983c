#include "data/store/results.hpp"

#include <regex>

#include "base/error.hpp"
#include "data/store/run_folder.hpp"

namespace bracket {
namespace {

bool is_dated(const fs::path& folder) {
  static const std::regex k_dated(R"(\d+-\d\d-\d\d-\d+Z(-\d+)?)");
  return std::regex_match(base_name(folder), k_dated);
}

bool holds_only_our_files(const fs::path& folder) {
  static const std::regex k_ours(
      R"(records\.jsonl|logs|cases|cases/config-[0-9a-f]+(/llama\.cpp(/config\.ini)?)?|)"
      R"((manifest\.json|report\.(md|html)|summary\.json|best\.yaml|logs/(\d+-[^/]*|before|after)\.log|)"
      R"(cases/(\d+-[^/]*\.(request\.json|reply\.txt)|scripted-[^/]*\.gguf))(\.\d+\.part)?)");
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().lexically_relative(folder);
    if (entry->is_symlink() || !std::regex_match(name.generic_string(), k_ours)) return false;
  }
  return !error;
}

std::optional<fs::path> try_dated_folder(const fs::path& results, const std::string& name,
                                         std::error_code& error) {
  fs::create_directories(results, error);
  for (int copy = 1; !error; ++copy) {
    fs::path folder = results / (copy == 1 ? name : fmt::format("{}-{}", name, copy));
    if (fs::create_directory(folder, error)) return folder;
  }
  return std::nullopt;
}

}  // namespace

fs::path fallback_results() {
  return expand_home("~/.local/state/llama-bracket/results");
}

fs::path nightly_results() {
  return fallback_results().parent_path() / "nightly";
}

fs::path make_dated_folder(const std::string& results, const std::string& created) {
  const std::string name = replace_all(replace_all(created, ":", ""), "T", "-");
  const fs::path first = results.empty() ? "results" : results;
  std::error_code error;
  auto folder = try_dated_folder(first, name, error);
  if (std::error_code ignored; !folder && results.empty())
    folder = try_dated_folder(fallback_results(), name, ignored);
  if (folder) return *folder;
  throw InputError("cannot make a run folder in '{}': {}; name another place with --results or --out",
                   first.string(), error.message());
}

std::vector<fs::path> run_folders(const fs::path& results) {
  return filtered(list_folder(results), [](const fs::path& it) { return is_file(it / k_manifest); });
}

std::vector<StoredRun> stored_runs(const Codec& codec, const fs::path& results) {
  std::vector<StoredRun> runs;
  for (const auto& folder : run_folders(results)) {
    try {
      if (is_file(folder / k_records))
        runs.push_back(
            {folder, codec.decode_manifest(read_file(folder / k_manifest, k_largest_manifest).value_or(""))});
    } catch (const std::exception&) {
      continue;  // another program's, or a later version's
    }
  }
  // Several runs may begin in one second.
  const auto age = [](const StoredRun& it) {
    std::error_code ignored;
    return std::pair(it.manifest.created, fs::last_write_time(it.folder / k_records, ignored));
  };
  std::ranges::sort(runs, [&](const StoredRun& a, const StoredRun& b) { return age(a) > age(b); });
  return runs;
}

Fd protect_from_pruning(const fs::path& folder) {
  Fd hold = open_file(folder, Open::read);
  wait_for_lock(hold, Lock::shared);
  return hold;
}

Pruning prune_runs(const Codec& codec, const fs::path& current, int keep) {
  Pruning pruning;
  int kept = 1;
  bool is_older = false;
  for (const auto& [folder, manifest] : stored_runs(codec, current.parent_path())) {
    const bool is_unnamed = is_dated(folder) || folder.filename() == manifest.start_state.prunable_as;
    is_older |= folder == current;
    if (folder == current || fs::is_symlink(folder) || !is_unnamed || !holds_only_our_files(folder)) continue;
    // Of two runs that end together, only the later may delete the other.
    if (kept++ < keep || !is_older || is_running(folder)) continue;
    const Fd claim = open_file(folder, Open::read);
    if (!claim || !try_lock(claim, Lock::exclusive)) continue;
    std::error_code error;
    fs::remove_all(folder, error);
    if (error)
      pruning.problems.push_back(
          fmt::format("--keep cannot delete '{}': {}", folder.string(), error.message()));
    else
      pruning.deleted.push_back(folder.filename());
  }
  return pruning;
}

}  // namespace bracket
