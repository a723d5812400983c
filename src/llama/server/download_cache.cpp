#include "llama/server/download_cache.hpp"

#include <set>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {
namespace {

// The first of these variables that is set, and what follows it in the path.
fs::path first_set(const Environment& env,
                   std::initializer_list<std::pair<const char*, const char*>> places) {
  for (const auto& [name, rest] : places) {
    if (!variable(env, name).empty()) return fs::path(variable(env, name)) / rest;
  }
  return {};
}

// A build's number is often unknown, so we look in its code for the message that it logs about the move.
bool moves_models(const std::string& program) {
  std::error_code ignored;
  const fs::path binary = fs::canonical(program, ignored);
  std::vector<fs::path> code = {binary};
  for (const fs::path& folder : {binary.parent_path(), binary.parent_path().parent_path() / "lib"})
    append(code, filtered(list_folder(folder), [](const fs::path& it) {
             return it.filename().string().starts_with("libllama-common.so") && !fs::is_symlink(it);
           }));
  // Each launch asks, and a CUDA build has hundreds of megabytes.
  static std::map<std::pair<fs::path, fs::file_time_type>, bool> known;
  return std::ranges::any_of(code, [&](const fs::path& it) {
    const auto [entry, is_new] = known.try_emplace({it, fs::last_write_time(it, ignored)});
    if (is_new)
      entry->second =
          contains(read_file(it, std::size_t{1} << 30U).value_or(""), "Migrating cache to HuggingFace");
    return entry->second;
  });
}

struct StandIn {
  TempFolder folder;
  std::set<fs::path> linked;  // what has been moved since must not come back

  void link(const fs::path& target) {
    std::error_code ignored;
    if (linked.insert(target).second)
      fs::create_symlink(fs::absolute(target), folder.path() / target.filename(), ignored);
  }
};

}  // namespace

std::string stand_in_download_cache(const std::string& program, const Environment& env) {
  const fs::path old_cache =
      first_set(env, {{"LLAMA_CACHE", ""}, {"XDG_CACHE_HOME", "llama.cpp"}, {"HOME", ".cache/llama.cpp"}});
  const auto files = filtered(list_folder(old_cache), [](const fs::path& it) { return is_file(it); });
  Strings at_risk;  // as Hugging Face's cache would name them
  for (const fs::path& file : files) {
    if (const Strings parts = split(file.filename().string(), '=');
        parts.size() > 3 && parts[0] == "manifest")
      at_risk.push_back(fmt::format("models--{}--{}", parts[1], parts[2]));
  }
  if (at_risk.empty() || !moves_models(program)) return "";
  static std::map<fs::path, StandIn> stand_ins;
  StandIn& stand_in = stand_ins[old_cache];
  for (const fs::path& file : files) stand_in.link(file);
  for (const fs::path& repository : list_folder(first_set(env, {{"LLAMA_CACHE", ""},
                                                                {"HF_HUB_CACHE", ""},
                                                                {"HUGGINGFACE_HUB_CACHE", ""},
                                                                {"HF_HOME", "hub"},
                                                                {"XDG_CACHE_HOME", "huggingface/hub"},
                                                                {"HOME", ".cache/huggingface/hub"}}))) {
    if (const std::string name = repository.filename(); name.starts_with("models--") && !has(at_risk, name))
      stand_in.link(repository);
  }
  return stand_in.folder.path();
}

}  // namespace bracket
