// A range of upstream's releases or images, from the numbers of its ends.
#include "flows/bisect/build_range.hpp"
#include "llama/builds/backend.hpp"
#include "llama/builds/images.hpp"
#include "llama/builds/releases.hpp"
#include "llama/builds/repository.hpp"
#include "llama/command_line/setup/setup.hpp"

namespace bracket {
namespace {

struct End {
  const char* flag;
  std::string typed;
  const KnownEnd* known;

  // "b9222" or "latest". Throws InputError.
  std::string ref() const {
    if (typed.starts_with(k_release_prefix)) return checked_release(typed).substr(k_release_prefix.size());
    if (number_of_tag(typed) > 0) return typed;
    if (typed.empty() && known != nullptr && known->number > 0) return tag_of(known->number);
    throw InputError("{}; give {} release:bN, with that build's number for N",
                     !typed.empty()
                         ? fmt::format("{} '{}' is no release, and the other end is one", flag, typed)
                     : known == nullptr
                         ? fmt::format("{} is required", flag)
                         : fmt::format("the run does not tell which build its side {} is", known->side.label),
                     flag);
  }
};

void require_order(int good, int bad) {
  if (good >= bad)
    throw InputError(
        "the good build, b{}, is not older than the bad one, b{}; a search is for what broke, so --good is "
        "the older",
        good, bad);
}

// A version of CUDA lasts only some hundred builds, but its major number does for years.
Backend backend_for_range(const SourceOptions& source, const std::vector<KnownEnd>& known) {
  if (!source.backend.empty()) return parse_backend(source.backend);
  for (const KnownEnd& it : known) {
    if (it.side.release) return parse_backend(split(it.side.release->backend, '.')[0]);
  }
  for (const KnownEnd& it : known) {
    if (!it.offload.devices.empty()) return backend_for(it.offload.devices[0].device);
  }
  if (!known.empty() && known[0].offload.is_on_cpu()) return {"cpu"};
  return choose_backend("", mapped(known, &KnownEnd::side)).backend;
}

// An end that has no archive gives way to the next one outside the range.
int release_at(const Releases& releases, const std::string& ref, int step, Strings& warnings) {
  constexpr int k_furthest = 5;
  const int number = number_of_tag(ref);
  for (int i = 0; number > k_furthest && i <= k_furthest; ++i) {
    if (!releases.has(number + i * step)) continue;
    if (i > 0)
      warnings.push_back(fmt::format("{} has no archive, so b{} stands in for it", ref, number + i * step));
    return number + i * step;
  }
  const Releases::Resolved resolved = releases.resolve(ref);
  if (!resolved.warning.empty()) warnings.push_back(resolved.warning);
  return resolved.number;
}

void add_clone(BuildRange& range, SourceOptions source, const Backend& backend) {
  const Repository repository(source.repo, cache_folder());
  if (!repository.find(range.bad))
    throw InputError("{} has no tag {}; run `git fetch --tags` there", repository.path().string(), range.bad);
  const Strings options = cmake_options_for(backend);
  source.cmake_args.insert(source.cmake_args.begin(), options.begin(), options.end());
  range.repo = repository.path();
  range.recipe = choose_recipe(source, repository.path(), {});
}

BuildRange among_releases(const End& good, const End& bad, const SourceOptions& source,
                          const std::vector<KnownEnd>& known) {
  const std::string first = good.ref();
  const std::string last = bad.ref();
  if (number_of_tag(last) > 0) require_order(number_of_tag(first), number_of_tag(last));
  const Backend backend = backend_for_range(source, known);
  const Releases releases(backend, cache_folder());
  BuildRange range{.backend = backend.text()};
  range.good = tag_of(release_at(releases, first, -1, range.warnings));
  range.bad = tag_of(release_at(releases, last, 1, range.warnings));
  require_order(number_of_tag(range.good), number_of_tag(range.bad));
  if (!source.repo.empty()) add_clone(range, source, backend);
  return range;
}

BuildRange among_images(const End& good, const End& bad, const Image& image) {
  const int first = number_of_tag(good.ref());
  const int last = number_of_tag(bad.ref());
  require_order(first, last);
  const std::vector<int> all = builds_in_registry(image.series);
  const auto start = std::ranges::upper_bound(all, first);
  const auto end = std::ranges::lower_bound(all, last);
  if (start == all.begin() || end == all.end())
    throw InputError("{} has no tag for b{}, or beyond it; give {} with a build that has one", image.series,
                     end == all.end() ? last : first, end == all.end() ? bad.flag : good.flag);
  BuildRange range{.good = tag_of(start[-1]), .bad = tag_of(*end), .engine = image.engine};
  for (auto it = start - 1; it <= end; ++it)
    range.ready.push_back({tag_of(*it), image.series + "-" + tag_of(*it)});
  return range;
}

}  // namespace

std::optional<BuildRange> among_prebuilt(const TypedEnds& typed, const SourceOptions& source,
                                         const std::vector<KnownEnd>& known) {
  const std::array ends = {End{"--good", typed.good, known.empty() ? nullptr : &known.front()},
                           End{"--bad", typed.bad, known.empty() ? nullptr : &known.back()}};
  if (!known.empty() && !known.back().side.is_local()) {
    const auto image = image_in(known.back().side.command);
    if (image && !source.repo.empty())
      throw InputError(
          "a build from --repo cannot take the place of a container; remove it, and the images are searched");
    return image ? std::optional(among_images(ends[0], ends[1], *image)) : std::nullopt;
  }
  const bool is_asked =
      std::ranges::any_of(ends, [](const End& it) { return it.typed.starts_with(k_release_prefix); });
  const bool has_release =
      std::ranges::any_of(known, [](const KnownEnd& it) { return it.side.release.has_value(); });
  const bool has_numbers = std::ranges::all_of(ends, [](const End& it) {
    return it.typed.empty() ? it.known != nullptr && it.known->number > 0 : number_of_tag(it.typed) > 0;
  });
  return is_asked || (has_release && has_numbers)
             ? std::optional(among_releases(ends[0], ends[1], source, known))
             : std::nullopt;
}

}  // namespace bracket
