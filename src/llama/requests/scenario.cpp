#include "llama/requests/scenario.hpp"

#include <set>

#include "base/files.hpp"
#include "llama/requests/scenario_node.hpp"
#include "llama/requests/schema.hpp"
#include "llama/requests/schema_cases.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_scenario = 4U << 20U;
constexpr std::size_t k_most_cases = 1000;

using Node = ScenarioNode;

Json parse_strictly(const std::string& source, std::string_view text) {
  if (is_nested_too_deeply(text))
    throw InputError("scenario '{}' is nested more than {} deep; flatten it", source, k_deepest_json);
  std::vector<std::set<std::string>> keys;
  const auto refuse_repeats = [&](int /*depth*/, Json::parse_event_t event, Json& value) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
      throw InputError("scenario '{}': key {} is given twice in one object; remove one", source,
                       shorten(to_text(value), 40));
    return true;
  };
  try {
    return Json::parse(text, refuse_repeats, true, true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError("scenario '{}' is not valid JSON: {}", source,
                     shorten(what.substr(what.find("] ") + 2), 300));
  }
}

Tool read_tool(const Node& node) {
  node.object({"type", "function"});
  node["type"].require(node["type"].json == "function", "\"function\"");
  const Node function = node["function"];
  function.object({"name", "description", "parameters", "strict"});
  const Node parameters = function["parameters"];
  parameters.require(!parameters || parameters.json.is_object(), "a JSON Schema object");
  Tool tool{function["name"].text(), parameters ? to_text(parameters.json) : "{}", to_text(node.json)};
  try {
    schema_violation(tool.schema, "{}");
  } catch (const std::exception& error) {
    parameters.refuse("it is not a JSON Schema that can be checked: {}", error.what());
  }
  return tool;
}

const Tool& find_tool(const std::vector<Tool>& tools, const Node& name) {
  Strings known;
  for (const auto& tool : tools) {
    if (tool.name == name.text()) return tool;
    known.push_back(tool.name);
  }
  name.refuse("there is no tool '{}' here; choose from: {}", name.text(), join(known, ", "));
}

void read_expectation(const Node& node, const std::vector<Tool>& tools, bool offers_what_it_calls,
                      ToolCase& result) {
  node.object({"calls", "content", "reasoning"});
  result.expected = {.role = "assistant",
                     .content = node["content"].text_or_empty(),
                     .reasoning = node["reasoning"].text_or_empty()};
  for (const Node& call : node["calls"].items()) {
    call.object({"name", "arguments"});
    const Tool& tool = find_tool(offers_what_it_calls ? tools : result.tools, call["name"]);
    call["arguments"].require(call["arguments"].json.is_object(), "an object");
    const std::string arguments = to_text(call["arguments"].json);
    if (const auto violation = schema_violation(tool.schema, arguments); !violation.empty()) {
      call["arguments"].refuse("they do not fit the schema of {}: {}", tool.name, violation);
    }
    if (const auto key = undeclared_key(tool.schema, arguments); !key.empty())
      call["arguments"].refuse("{} has no parameter '{}'; correct it, or add it to the schema", tool.name,
                               key);
    // Nine letters and digits, which is the only form of id that every template takes.
    result.expected.calls.push_back(
        {fmt::format("call{:05}", result.expected.calls.size() + 1), tool.name, arguments});
    if (std::ranges::none_of(result.tools, [&](const Tool& it) { return it.name == tool.name; }))
      result.tools.push_back(tool);
  }
  if (result.expected.calls.empty() && result.expected.content.empty())
    node.refuse(R"(it expects nothing; give "calls", or "content" for a reply with no call)");
}

void read_options(const Node& node, const CaseReaders& readers, ToolCase& result) {
  if (const Node only = node["only"]) {
    const auto checks = mapped(readers, &CaseReader::check);
    only.require(only.json.is_string() && has(checks, only.text()), '"' + join(checks, R"(" or ")") + '"');
    result.only = only.text();
  }
  if (const Node choice = node["tool_choice"]) {
    choice.require(choice.json.is_object() || choice.json == "auto" || choice.json == "none" ||
                       choice.json == "required",
                   R"("auto", "none", "required" or an object)");
    result.tool_choice = to_text(choice.json);
  }
  if (const Node limit = node["max_tokens"]) {
    limit.require(limit.json.is_number_integer() && limit.json >= 1 && limit.json <= 1'000'000,
                  "a whole number from 1 to 1000000");
    result.max_tokens = limit.json.get<int>();
  }
  result.informational = node["informational"].flag().value_or(false);
  result.parallel_tool_calls = node["parallel_tool_calls"].flag();
}

// Such a case would fail on every build, and so pass for a note about the model.
void refuse_contradictions(const Node& node, const ToolCase& result) {
  const Node choice = node["tool_choice"];
  const auto& calls = result.expected.calls;
  if (choice.json.is_object()) find_tool(result.tools, choice["function"]["name"]);
  if (choice && choice.json != "auto" && (choice.json == "none") != calls.empty())
    choice.refuse("it contradicts the {} expected; change one of them", counted(std::ssize(calls), "call"));
  if (calls.size() > 1 && result.parallel_tool_calls == false)
    node["parallel_tool_calls"].refuse("it forbids the several calls that are expected; remove it");
}

ToolCase read_case(const Node& node, const std::vector<Tool>& tools, const CaseReaders& readers) {
  node.object({"name", "only", "informational", "system", "prompt", "tools", "tool_choice",
               "parallel_tool_calls", "max_tokens", "expect", "results"});
  ToolCase result{.name = node["name"].text(), .system = node["system"].text_or_empty()};
  node["name"].require(!result.name.empty() && result.name.size() <= 100 && result.name != k_control_case,
                       "a name of 1 to 100 characters, other than \"control\"");
  read_options(node, readers, result);
  const bool needs_prompt = std::ranges::any_of(
      readers, [&](const CaseReader& it) { return it.needs_prompt && result.is_for(it.check); });
  result.prompt = needs_prompt ? node["prompt"].text() : node["prompt"].text_or_empty();
  for (const Node& name : node["tools"].items()) result.tools.push_back(find_tool(tools, name));
  read_expectation(node["expect"], tools, !node["tools"], result);
  if (result.tools.empty() && !node["tools"]) result.tools = tools;
  for (const Node& item : node["results"].items()) result.results.push_back(item.text());
  node["results"].require(!node["results"] || result.results.size() == result.expected.calls.size(),
                          "one string for each expected call");
  refuse_contradictions(node, result);
  if (result.expected.calls.size() > 1 && !result.parallel_tool_calls) result.parallel_tool_calls = true;
  return result;
}

std::vector<fs::path> files_of(const fs::path& source) {
  if (!is_folder(source)) return {source};
  auto files = filtered(list_folder(source), [](const fs::path& it) {
    // macOS leaves "._name.json" behind.
    return lower(base_name(it)).ends_with(".json") && !base_name(it).starts_with('.');
  });
  if (files.empty())
    throw InputError("--scenarios '{}' holds no .json file; give a scenario, or a folder of them",
                     source.string());

  return files;
}

// A later version may ship a name that the user has long had, so theirs wins.
template <class Item>
std::vector<Item> joined_by_name(std::vector<Item> shipped, const std::vector<Item>& users) {
  const Strings names = mapped(users, &Item::name);
  std::erase_if(shipped, [&](const Item& it) { return has(names, it.name); });
  append(shipped, users);
  return shipped;
}

}  // namespace

Scenario parse_scenario(const std::string& source, std::string_view text, const CaseReaders& readers) {
  const Json json = parse_strictly(source, text);
  const Node top{json, source, ""};
  top.object(
      {"format", "description", "tools", "cases", "tasks", "fill", "requests", "shared_body", "schemas"});
  top["format"].require(!top["format"] || top["format"].json == 1,
                        "1, which is the format that this version reads");
  std::vector<Tool> tools;
  for (const Node& node : top["tools"].items()) {
    Tool tool = read_tool(node);
    if (std::ranges::any_of(tools, [&](const Tool& it) { return it.name == tool.name; }))
      node.refuse("a tool '{}' is already defined; rename one", tool.name);
    tools.push_back(std::move(tool));
  }
  Scenario scenario{.tasks = read_tasks(top), .requests = read_requests(top)};
  // The scripted model says the calls that come of a schema, so they are for the check that needs no prompt.
  if (const auto* reader = find_or_null(readers, [](const CaseReader& it) { return !it.needs_prompt; }))
    add_schema_cases(top, reader->check, scenario);
  const auto nodes = top["cases"].items();
  top["cases"].require((!nodes.empty() || !scenario.tasks.empty() || !scenario.requests.empty()) &&
                           nodes.size() <= k_most_cases,
                       fmt::format("a list of 1 to {} cases, or of tasks or requests", k_most_cases));
  for (const Node& node : nodes) scenario.cases.push_back(read_case(node, tools, readers));
  return scenario;
}

Scenario load_scenarios(const Strings& sources, const CaseReaders& readers) {
  Scenario all;
  std::map<std::string, std::string> origins;
  const auto add = [&](auto& list, auto items, const std::string& source, const char* kind) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (const auto [earlier, is_new] = origins.emplace(kind + items[i].name, source); !is_new) {
        throw InputError("scenario '{0}', at {1}s[{2}].name: '{3}' already has a {1} '{4}'; rename one",
                         source, kind, i, earlier->second, items[i].name);
      }
      list.push_back(std::move(items[i]));
    }
  };
  const auto add_file = [&](const std::string& source, Scenario scenario) {
    add(all.cases, std::move(scenario.cases), source, "case");
    add(all.tasks, std::move(scenario.tasks), source, "task");
    add(all.requests, std::move(scenario.requests), source, "request");
  };
  const auto is_shipped = [](const std::string& name) {
    return shipped_scenarios().contains(name) && !is_file(name) && !is_folder(name);
  };
  Scenario shipped;
  for (const auto& [name, text] : shipped_scenarios()) {
    Scenario own = parse_scenario(name, text, readers);
    append(shipped.requests, std::exchange(own.requests, {}));
    shipped.cases.insert(
        own.cases.empty() || own.cases[0].is_generated ? shipped.cases.end() : shipped.cases.begin(),
        own.cases.begin(), own.cases.end());
    append(shipped.tasks, own.tasks);
    if (has(sources, name) && is_shipped(name)) add_file(name, std::move(own));
  }
  for (const auto& source : sources) {
    if (is_shipped(source)) continue;
    for (const auto& file : files_of(expand_home(source)))
      add_file(file, parse_scenario(file, read_text_file(file, "--scenarios", k_largest_scenario), readers));
  }
  for (ApiRequest& request : all.requests) request.is_users = true;
  all.requests = joined_by_name(std::move(shipped.requests), all.requests);
  if (std::ranges::all_of(all.cases, &ToolCase::is_generated))
    all.cases = joined_by_name(std::move(shipped.cases), all.cases);
  if (all.tasks.empty()) all.tasks = std::move(shipped.tasks);
  return all;
}

ToolCase control_case(const CaseReaders& readers) {
  ToolCase control =
      parse_scenario("tool-calls", shipped_scenarios().at("tool-calls"), readers).cases.front();
  control.name = k_control_case;

  return control;
}

ChatRequest request_for(const ToolCase& tool_case, const std::string& prompt) {
  ChatRequest request{.cache_prompt = true,
                      .tools = tool_case.tools,
                      .tool_choice = tool_case.tool_choice,
                      .parallel_tool_calls = tool_case.parallel_tool_calls};
  if (!tool_case.system.empty()) request.messages.push_back({"system", tool_case.system});
  request.messages.push_back({"user", prompt});
  return request;
}

void add_tool_results(ChatRequest& request, const Message& reply, const Strings& results) {
  request.messages.push_back(reply);
  for (std::size_t i = 0; i < reply.calls.size(); ++i) {
    request.messages.push_back(
        {.role = "tool", .content = i < results.size() ? results[i] : "ok", .answers = reply.calls[i]});
  }
}

}  // namespace bracket
