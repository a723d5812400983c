#include "config/rosters.hpp"

#include "command/server_flags.hpp"
#include "util/error.hpp"

namespace bracket {

void Roster::add(ModelOptions model) {
  auto& args = model.layer.args;
  auto& env = model.layer.env;
  remove_flag(args, {"--host", "--port"});
  const auto files = remove_flag(args, {"-m", "--model"});
  model.path = files.empty() ? variable(env, "LLAMA_ARG_MODEL") : files.back();
  for (const char* name : {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"}) env.erase(name);
  if (model.path.empty() && !downloads_model({.env = env, .args = args}, {})) {
    skipped[model.label] = "it names no model file";
    return;
  }
  // The program that owns the file reads paths from wherever it is started, which is often the file's folder.
  if (!model.path.empty() && !is_file(fs::path(model.base) / expand_home(model.path)) && is_file(model.path))
    model.base = fs::current_path().string();
  if (!model.path.empty()) model.path = (fs::path(model.base) / expand_home(model.path)).string();
  anchor_paths(args, model.base);
  models.push_back(std::move(model));
}

void Roster::require_models(const std::string& file) const {
  if (!broken.empty()) throw InputError(broken.begin()->second);
  if (!models.empty()) return;
  const auto reasons = mapped(skipped, [](const auto& it) { return it.first + ": " + it.second; });
  throw InputError("{} has no model that llama-server serves{}; give another file, or -m", file,
                   reasons.empty() ? "" : " (" + shorten(join(reasons, "; "), 400) + ")");
}

}  // namespace bracket
