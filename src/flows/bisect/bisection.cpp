#include "flows/bisect/bisection.hpp"

#include "base/error.hpp"
#include "base/json_fields.hpp"
#include "data/store/run_folder.hpp"
#include "data/store/shared_fields.hpp"
#include "harness/case_patterns.hpp"
#include "llama/builds/repository.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {

BRACKET_FIELDS(Recipe, cmake_args, command, note)
BRACKET_FIELDS(ReadyBuild, name, server)
BRACKET_FIELDS(BuildRange, good, bad, repo, recipe, ready, warnings, backend, engine)
BRACKET_FIELDS(Focus, model, checks, cases, workloads, interleaves)
BRACKET_FIELDS(Fault, check, name, metric, is_a_time, symptom, is_flaky, is_over_limit, size, focus)
BRACKET_FIELDS(BuildPair, old_build, new_build, confirms)
BRACKET_FIELDS(PairResult, seen, detail, loss, error, brackets)
BRACKET_FIELDS(Measurement, pair, number, (pair_result, "sighting"), folder, seconds)
BRACKET_FIELDS(Placement, name, result, loss, detail)
BRACKET_FIELDS(Culprit, last_good, first_bad, suspects, doubt, loss, good_number, bad_number, why_no_commit)
BRACKET_FIELDS(FaultSearch, fault, measurements, steps, culprits)
BRACKET_FIELDS(Bisection, format, created, key, origin, (build_range, "haystack"), fault, other_faults,
               measurements, subjects, steps, culprits, verdict, trouble, after_problem, seconds, others,
               own_flags)

namespace {

constexpr const char* k_bisection_file = "bisect.json";
constexpr const char* k_step_plan_file = "plan.json";

template <class Read>
auto read_stored(const fs::path& folder, const char* name, Read read) {
  try {
    return read(read_file(folder / name, k_largest_manifest).value_or(""));
  } catch (const std::exception& error) {
    throw InputError("'{}': {} cannot be read: {}; restore the file, or use the version that wrote it",
                     folder.string(), name, error.what());
  }
}

}  // namespace

std::string Bisection::short_name(const std::string& build) const {
  return build_range.is_commit(build) ? short_hash(build) : build;
}

std::string Bisection::long_name(const std::string& build) const {
  const std::string subject = variable(subjects, build);
  return short_name(build) + (subject.empty() ? "" : " (" + shorten(subject, 100) + ")");
}

std::string Bisection::folder_of(const FaultSearch& search, const std::string& build) const {
  const Measurement* first = find_or_null(search.measurements, [&](const Measurement& it) {
    return it.pair.new_build == build || it.pair.old_build == build;
  });
  return first == nullptr ? origin : (fs::path(folder) / first->folder).string();
}

std::vector<const FaultSearch*> Bisection::searches() const {
  std::vector<const FaultSearch*> all = {this};
  for (const FaultSearch& it : others) all.push_back(&it);
  return all;
}

const FaultSearch* Bisection::found(const Strings& patterns) const {
  for (const FaultSearch* it : searches()) {
    if (!it->culprits.empty() &&
        (patterns.empty() || names_case(patterns, it->fault->check, it->fault->name)))
      return it;
  }
  return nullptr;
}

void Bisection::aim_at(const Quarry& quarry) {
  fault = quarry.faults.at(0);
  others = mapped(std::span(quarry.faults).subspan(1), [](const Fault& it) { return FaultSearch{it}; });
  other_faults = quarry.left_out;
}

bool is_bisection(const fs::path& folder) {
  return is_file(folder / k_bisection_file);
}

std::vector<Bisection> bisections_in(const fs::path& results) {
  std::vector<Bisection> all;
  for (const fs::path& folder : filtered(list_folder(results), is_bisection)) {
    try {
      all.insert(all.begin(), load_bisection(folder));
    } catch (const InputError&) {
      continue;  // another program's, or a later version's
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Bisection::created);
  return all;
}

Bisection load_bisection(const fs::path& folder) {
  return read_stored(folder, k_bisection_file, [&](const std::string& text) {
    Bisection bisection{.folder = fs::canonical(folder), .format = 0};
    decode(parse_json(text).value_or(Json()), bisection);
    if (bisection.format != k_format) throw InputError("it is not of format {}", k_format);
    return bisection;
  });
}

Manifest load_step_plan(const Codec& codec, const Bisection& bisection) {
  return read_stored(bisection.folder, k_step_plan_file,
                     [&](const std::string& text) { return codec.decode_manifest(text); });
}

void save(const Bisection& bisection) {
  Bisection safe = bisection;
  safe.build_range.recipe.command = masked_shell(safe.build_range.recipe.command);
  write_file(fs::path(bisection.folder) / k_bisection_file, masked(to_text(encode(safe), 1)) + "\n");
}

void save_step_plan(const Codec& codec, const Bisection& bisection, const Manifest& manifest) {
  write_file(fs::path(bisection.folder) / k_step_plan_file, codec.encode_manifest(manifest));
}

}  // namespace bracket
