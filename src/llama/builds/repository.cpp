#include "llama/builds/repository.hpp"

#include <map>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "llama/builds/tool_run.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/server/identity.hpp"

namespace bracket {
namespace {

struct GitReply {
  bool ok = false;
  Strings lines;

  std::string text() const { return join(lines, "\n"); }
  std::string complaint() const { return lines.empty() ? "it failed" : shorten(lines[0], 300); }
};

GitReply git(const fs::path& folder, const Strings& words) {
  Strings all = {"git",
                 "-C",
                 folder,
                 "-c",
                 "core.hooksPath=/dev/null",
                 "-c",
                 "gc.auto=0",
                 "-c",
                 "safe.bareRepository=all"};
  append(all, words);
  const TempFolder scratch;
  // Not masked: a private variable may hold a commit's hash, as GITHUB_SHA does.
  const Exit exit = run_tool(all, tool_environment(), "/", scratch.path() / "output", {});
  Strings lines = split(read_file(scratch.path() / "output", 256U << 20U).value_or(""), '\n');
  std::erase_if(lines, [](const std::string& it) {
    return it.empty() || it.starts_with("warning: ") || it.starts_with("hint: ");
  });
  return {exit.succeeded(), lines};
}

// A relative path is relative to the clone.
std::string remote_url(const fs::path& clone, const std::string& remote) {
  const std::string url = git(clone, {"remote", "get-url", remote}).text();
  note_secrets_in(url);
  return is_folder(clone / url) ? (clone / url).string() : url;
}

}  // namespace

bool is_pull_request(std::string_view ref) {
  return ref.starts_with("pull/") && ref.size() > 5 &&
         ref.find_first_not_of("0123456789", 5) == std::string::npos;
}

Repository::Repository(const fs::path& clone, const fs::path& cache) : m_clone(clone) {
  if (!is_folder(clone))
    throw InputError("--repo '{}' is not a folder; give your clone of llama.cpp", clone.string());
  const GitReply found = git(clone, {"rev-parse", "--git-common-dir"});
  if (!found.ok)
    throw InputError("--repo '{}' is not a git clone that can be read: {}", clone.string(),
                     found.complaint());
  const fs::path users = fs::canonical(clone / found.text());
  if (const GitReply top = git(clone, {"rev-parse", "--show-toplevel"}); top.ok && !top.lines.empty())
    m_clone = top.text();

  m_store = cache / "repos" / sha256(users.string()).substr(0, 16);
  if (!is_folder(m_store / "objects/info")) {
    const GitReply made = git("/", {"init", "--quiet", "--bare", m_store});
    if (!made.ok)
      throw RunError("cannot make '{}': {}; set XDG_CACHE_HOME to a folder with room", m_store.string(),
                     made.complaint());
  }
  write_file(m_store / "objects/info/alternates", (users / "objects").string() + "\n");
  // Without it, git would look for the parents that a shallow clone lacks.
  if (const auto ends = read_file(users / "shallow", 64U << 20U))
    write_file(m_store / "shallow", *ends);
  else
    fs::remove(m_store / "shallow");
  for (const auto& remote : git(clone, {"remote"}).lines) {
    if (git(clone, {"config", "remote." + remote + ".promisor"}).text() == "true")
      append(m_lazy_remotes, {"-c", fmt::format("remote.{}.promisor=true", remote), "-c",
                              fmt::format("remote.{}.url={}", remote, remote_url(m_clone, remote))});
  }
}

std::optional<std::string> Repository::find(const std::string& ref) const {
  if (ref.empty() || ref.starts_with('-') || ref.starts_with('^')) return std::nullopt;
  // As `git checkout` does, it takes a branch that only the remote has.
  for (const char* place : {"", "origin/", "upstream/"}) {
    const GitReply found = git(m_clone, {"rev-parse", "--verify", "--quiet", place + ref + "^{commit}"});
    if (found.ok) return found.text();
  }
  return std::nullopt;
}

std::string Repository::resolve(const std::string& ref) const {
  if (is_pull_request(ref)) return fetch_pull_request(ref);
  if (const auto commit = find(ref)) return *commit;
  // It may be a commit of a pull request that was fetched before.
  if (ref.size() >= 7 && ref.find_first_not_of("0123456789abcdef") == std::string::npos) {
    if (const GitReply found = git(m_store, {"rev-parse", "--verify", "--quiet", ref + "^{commit}"});
        found.ok)
      return found.text();
  }
  throw InputError(
      "'{}' is no commit, tag or branch of {}; run `git fetch --tags` there{}, or for a pull request write "
      "pull/NUMBER",
      ref, m_clone.string(), is_file(m_store / "shallow") ? " with --unshallow" : "");
}

// In a clone of a fork, the numbers that people mean are upstream's.
std::string Repository::fetch_pull_request(const std::string& ref) const {
  const Strings remotes = git(m_clone, {"remote"}).lines;
  const std::string head = "refs/" + ref + "/head";
  const std::string remote = has(remotes, "upstream") ? "upstream"
                             : has(remotes, "origin") ? "origin"
                             : remotes.empty()        ? ""
                                                      : remotes[0];
  Strings words = m_lazy_remotes;
  append(words, {"fetch", "--quiet", "--no-tags", "--",
                 remote.empty() ? m_clone.string() : remote_url(m_clone, remote), "+" + head + ":" + head});
  // What was fetched before may rest on objects that the clone has dropped since.
  git(m_store, {"update-ref", "-d", head});
  if (const GitReply fetched = git(m_store, words); !fetched.ok)
    throw InputError(
        "{} cannot be fetched from {}: {}; check its number, or fetch it yourself and give its branch", ref,
        remote.empty() ? m_clone.string() + ", which has no remote" : "the remote " + remote,
        fetched.complaint());
  return in_store({"rev-parse", head});
}

std::string Repository::in_store(const Strings& words) const {
  Strings all = m_lazy_remotes;
  append(all, words);
  const GitReply reply = git(m_store, all);
  if (!reply.ok) throw RunError("git {} failed on {}: {}", words[0], m_clone.string(), reply.complaint());
  return reply.text();
}

std::string Repository::subject(const std::string& commit) const {
  return in_store({"log", "-1", "--no-show-signature", "--format= %s", commit}).substr(1);
}

Strings Repository::parents(const std::string& commit) const {
  const Strings words = split(in_store({"rev-list", "-1", "--parents", commit}), ' ');
  return {words.begin() + 1, words.end()};
}

Strings Repository::line(const std::string& first, const std::string& last) const {
  const GitReply base = git(m_store, {"merge-base", first, last});
  if (!base.ok) return {};
  std::map<std::string, Strings> parents_of = {{base.text(), {}}};
  for (const auto& row :
       split(in_store({"rev-list", "--ancestry-path", "--parents", base.text() + ".." + last}), '\n')) {
    const Strings words = split(row, ' ');
    parents_of[words[0]] = {words.begin() + 1, words.end()};
  }
  Strings line = {last};
  while (line.back() != base.text())
    line.push_back(*std::ranges::find_if(parents_of.at(line.back()),
                                         [&](const std::string& it) { return parents_of.contains(it); }));
  std::ranges::reverse(line);
  return line;
}

Strings Repository::between(const std::string& first, const std::string& last) const {
  const std::string listed = in_store({"rev-list", "--reverse", "--topo-order", first + ".." + last});
  return listed.empty() ? Strings() : split(listed, '\n');
}

void Repository::check_out(const std::string& commit, const fs::path& folder) const {
  in_store({"worktree", "prune"});
  in_store({"worktree", "add", "--quiet", "--force", "--force", "--detach", folder, commit});
}

}  // namespace bracket
