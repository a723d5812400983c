#include "flows/bisect/builds.hpp"

#include "flows/job/git_sides.hpp"
#include "llama/builds/images.hpp"
#include "llama/command_line/read_command.hpp"

namespace bracket {
namespace {

Lineage lineage_in(const Repository& repository, const std::string& good, const std::string& bad) {
  Strings line = repository.line(good, bad);
  if (good == bad)
    throw InputError("the good and the bad commit are both {}; give two, with --good and --bad",
                     short_hash(good));
  if (line.empty())
    throw InputError("{} and {} have no history in common; in a shallow clone, run `git fetch --unshallow`",
                     short_hash(good), short_hash(bad));
  if (line.size() == 1)
    throw InputError(
        "the good commit {} is newer than the bad one, {}; a search is for what broke, so --good is the "
        "older",
        short_hash(good), short_hash(bad));
  if (line.front() != good) line.insert(line.begin(), good);
  const auto branches = [&repository](const std::string& parent, const std::string& merge) {
    std::vector<Strings> lines;
    for (const auto& other : repository.parents(merge)) {
      if (Strings branch = repository.line(parent, other); branch.size() > 1)
        lines.push_back(std::move(branch));
      // A history that was begun apart has nothing in common with ours.
      else if (branch.empty())
        lines.push_back(repository.between(parent, other));
    }
    return lines;
  };
  return {line,
          [&repository](const std::string& first, const std::string& last) {
            return repository.between(first, last);
          },
          branches};
}

}  // namespace

Builds::Builds(BuildRange build_range) : m_range(std::move(build_range)) {
  if (!m_range.repo.empty())
    m_cache.emplace(m_repository.emplace(m_range.repo, cache_folder()), m_range.recipe, cache_folder());
  if (m_range.kind() == BuildKind::commit) {
    m_lineage = lineage_in(*m_repository, m_range.good, m_range.bad);
  } else if (m_range.kind() == BuildKind::release) {
    m_releases.emplace(parse_backend(m_range.backend), cache_folder());
    Strings tags;
    for (int it = number_of_tag(m_range.good); it <= number_of_tag(m_range.bad); ++it)
      tags.push_back(tag_of(it));
    m_lineage = straight_lineage(tags);
    m_lineage.exists = [this](const std::string& tag) { return m_releases->has(number_of_tag(tag)); };
    m_lineage.known = [this](const std::string& tag) { return m_releases->known(number_of_tag(tag)); };
  } else {
    m_holds = hold_builds(mapped(m_range.ready, &ReadyBuild::server));
    m_lineage = straight_lineage(mapped(m_range.ready, &ReadyBuild::name));
  }
}

Lineage Builds::commits_between(const std::string& good, const std::string& bad) const {
  return lineage_in(*m_repository, m_repository->resolve(good), m_repository->resolve(bad));
}

CachedBuild Builds::get(const std::string& name, const Reporter& reporter) const {
  if (m_failures.contains(name)) std::rethrow_exception(m_failures.at(name));
  try {
    if (m_range.is_commit(name)) return m_cache->get(name, reporter);
    if (m_releases) return m_releases->get(number_of_tag(name), reporter);
  } catch (const BuildError&) {
    m_failures[name] = std::current_exception();
    throw;
  }
  const std::string& server = std::ranges::find(m_range.ready, name, &ReadyBuild::name)->server;
  if (m_range.kind() == BuildKind::image) pull_image(m_range.engine, server, reporter);
  return {server};
}

void Builds::put(Side& side, const std::string& name, const std::string& server) const {
  const bool is_commit = m_range.is_commit(name);
  if (m_range.kind() == BuildKind::image)
    std::ranges::replace(side.command.args, image_in(side.command).value().word, server);
  else
    side.command = on_build(side.command, server);
  note_source(side, is_commit ? m_range.repo : "", is_commit ? name : "",
              is_commit ? m_range.recipe : Recipe());
  side.notes.clear();
  side.release.reset();
  if (side.live) side.live->is_its_build = false;
  if (is_commit) side.notes = {fmt::format("it is {} ({})", short_hash(name), subject(name))};
  if (m_releases && !is_commit)
    side.release = {number_of_tag(name), m_range.backend, m_releases->resolve(name).assets.server.name};
}

}  // namespace bracket
