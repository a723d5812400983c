#include "checks/router/routes.hpp"

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/os/interrupt.hpp"
#include "base/units.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {
namespace {

Json router_json(Arm& arm, const std::string& path) {
  return parse_json(Client{arm}.fetch(path, "", quick_call_limit_s(arm)).body).value_or(Json());
}

RoutedModel routed_model(const Json& entry) {
  const Json& status = member(entry, "status");
  Strings args;
  for (const Json& word : member(status, "args"))
    args.push_back(word.is_string() ? word.get<std::string>() : "");
  return {.name = string_at(entry, "id"),
          .status = string_at(status, "value"),
          .file = flag_value(args, {"-m", "--model"}).value_or(""),
          .chats = !has_flag(args, {"--embedding", "--embeddings", "--rerank", "--reranking"}),
          .has_failed = member(status, "failed") == true};
}

}  // namespace

RouterClient::RouterClient(Arm& arm) : m_arm(arm) {
  const Json props = router_json(arm, "/props");
  m_loads_by_itself = member(props, "models_autoload") != false;
  m_holds_several = member(props, "max_instances") != 1;
}

std::vector<RoutedModel> RouterClient::models() const {
  const Json list = router_json(m_arm, "/models");
  return mapped(member(list, "data"), routed_model);
}

RoutedModel RouterClient::model(const std::string& name) const {
  const auto all = models();
  const RoutedModel* found = find_or_null(all, [&](const RoutedModel& it) { return it.name == name; });
  return found == nullptr ? RoutedModel{name, "not listed"} : *found;
}

std::string RouterClient::command(const char* path, const std::string& name, bool is_to_be_loaded) const {
  const auto has_arrived = [&](const RoutedModel& it) {
    return is_to_be_loaded ? it.is_loaded() : it.status == "unloaded";
  };
  RoutedModel now = model(name);
  if (has_arrived(now)) return "";
  if (!is_to_be_loaded || now.status != "loading") {
    const Fetched answer = Client{m_arm}.fetch(path, to_text({{"model", name}}), m_arm.limits.load_s);
    if (!answer.ok()) return fmt::format("{} of {}: {}", path, name, failure_text(answer));
  }
  const double limit_s = is_to_be_loaded ? m_arm.limits.load_s : m_arm.limits.silence_s;
  for (const double end_s = now_s() + limit_s; now_s() < end_s && m_arm.is_up() && !interrupted();
       pause_for(0.05)) {
    now = model(name);
    if (has_arrived(now)) return "";
    if (now.status == "unloaded" && now.has_failed) return name + " fails to load";
  }
  return fmt::format("{} is still {} {} after {}", name, now.status, format_seconds(limit_s), path);
}

std::string RouterClient::load(const std::string& name) const {
  return command("/models/load", name, true);
}

std::string RouterClient::unload(const std::string& name) const {
  return command("/models/unload", name, false);
}

std::string RouterClient::ask(const Strings& names) const {
  for (const auto& name : m_loads_by_itself ? Strings() : names) {
    if (std::string problem = load(name); !problem.empty()) return problem;
  }
  const auto requests = mapped(names, [](const std::string& name) {
    return ChatRequest{.max_tokens = 2,
                       .stream = false,
                       .keeps_raw_reply = true,
                       .body = to_text({{"model", name},
                                        {"messages", Json::array({{{"role", "user"}, {"content", "Hello"}}})},
                                        {"max_tokens", 2},
                                        {"temperature", 0}})};
  });
  const double limit_s = m_arm.limits.load_s * static_cast<double>(names.size());
  const auto replies = Client{m_arm}.chat_at_once(requests, {limit_s, m_arm.limits.silence_s});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!replies[i].ok()) return fmt::format("a request for {} fails: {}", names[i], replies[i].error);
    const std::string given = string_at(parse_json(replies[i].raw).value_or(Json()), "model");
    if (given != names[i])
      return fmt::format("a request for {} is answered as '{}'", names[i], shorten(given, 100));
  }
  return "";
}

std::string RouterClient::check_file(const RoutedModel& model) const {
  const std::string served =
      string_at(router_json(m_arm, "/props?model=" + url_encoded(model.name)), "model_path");
  return model.file.empty() || base_name(served) == base_name(model.file)
             ? ""
             : fmt::format("{} is served from '{}', not from {}", model.name, base_name(served),
                           base_name(model.file));
}

}  // namespace bracket
