#include "plan/rosters.hpp"

#include "base/error.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {

void Roster::add(ModelOptions model) {
  auto& args = model.layer.args;
  auto& env = model.layer.env;
  model.is_imported = true;
  remove_flag(args, {"--host", "--port"});
  const auto files = remove_flag(args, {"-m", "--model"});
  model.path = files.empty() ? variable(env, "LLAMA_ARG_MODEL") : files.back();
  for (const char* name : {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"}) env.erase(name);
  if (model.path.empty() && !downloads_model({.env = env, .args = args}, {})) {
    left_out.push_back({model.label, "it names no model file"});
    return;
  }
  if (model.path.starts_with('"') || model.path.starts_with('\'')) {
    left_out.push_back(
        {model.label,
         model.source + ": the server takes the quotes for a part of the model's path; remove them"});
    return;
  }
  // The program that owns the file reads paths from wherever it is started, which is often the file's folder.
  if (!model.path.empty() && !is_file(fs::path(model.base) / expand_home(model.path)) && is_file(model.path))
    model.base = fs::current_path().string();
  if (!model.path.empty()) model.path = (fs::path(model.base) / expand_home(model.path)).string();
  anchor_paths(args, model.base);
  models.push_back(std::move(model));
}

void Roster::pair_with(Roster other) {
  const auto is_missing = [&](const std::string& label, const Roster& from, const char* whose) {
    if (has(mapped(from.models, &ModelOptions::label), label)) return false;
    const LeftOut* fault = find_or_null(from.left_out, [&](const LeftOut& it) { return it.model == label; });
    if (!has(mapped(left_out, &LeftOut::model), label))
      left_out.push_back(
          {label, fault != nullptr ? fault->reason : fmt::format("{} has no entry of this name", whose)});
    return true;
  };
  for (const auto& it : other.models) is_missing(it.label, *this, "old's file");
  std::erase_if(models, [&](const ModelOptions& it) { return is_missing(it.label, other, "new's file"); });
  for (ModelOptions& model : models) {
    ModelOptions twin = std::move(*std::ranges::find(other.models, model.label, &ModelOptions::label));
    for (ModelOptions* it :
         twin.path == model.path ? std::vector<ModelOptions*>() : std::vector{&model, &twin}) {
      if (!it->path.empty()) append(it->layer.args, {"-m", std::exchange(it->path, "")});
    }
    model.on_new = {std::move(twin)};
  }
}

void Roster::require_models(const std::string& file) const {
  if (!models.empty()) return;
  const auto reasons = mapped(left_out, [](const LeftOut& it) { return it.model + ": " + it.reason; });
  throw InputError("{} has no model that can be run{}; correct that, or give another file, or -m", file,
                   reasons.empty() ? "" : " (" + shorten(join(reasons, "; "), 600) + ")");
}

}  // namespace bracket
