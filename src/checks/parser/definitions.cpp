#include "checks/parser/parser.hpp"

#include "base/json.hpp"
#include "data/store/shared_fields.hpp"
#include "harness/exchange.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

struct DefinitionPart {
  std::string name;
  std::string word;  // it stands only in that part
};

struct DefinitionProbe {
  std::vector<Message> messages;
  Strings tools;
  std::vector<DefinitionPart> parts;
};

// Each stands alone, since a template may fail on one and show the others.
std::vector<DefinitionProbe> definition_probes() {
  const std::string plain = R"({"name": "pick_quince", "description": "Picks a medlar.", "parameters": {
    "type": "object", "required": ["damson"],
    "properties": {"damson": {"type": "string", "description": "Like a sloe."}, "greengage": {"type": "integer", "description": "A count."}}}})";
  const std::string second =
      R"({"name": "pick_loquat", "description": "Picks more.", "parameters": {"type": "object", "properties": {}}})";
  const std::string rich =
      R"({"name": "pick", "description": "Picks.", "parameters": {"type": "object", "required": ["a"], "properties": {
    "a": {"type": "string", "description": "A.", "enum": ["kumquat", "fig"]},
    "b": {"type": "object", "description": "B.", "properties": {"tamarind": {"type": "string", "description": "Like a carob."}}},
    "c": {"type": "array", "description": "C.", "items": {"type": "object", "properties": {"pomelo": {"type": "integer"}}}},
    "d": {"type": "string", "description": "D.", "default": "rambutan"}}}})";
  const std::string referring = R"({"name": "pick", "description": "Picks.", "parameters": {"type": "object",
    "$defs": {"Crate": {"type": "object", "properties": {"feijoa": {"type": "string"}}}},
    "properties": {"a": {"$ref": "#/$defs/Crate"}, "b": {"anyOf": [{"type": "string", "enum": ["salak"]}, {"type": "null"}]}}}})";
  const Message user{"user", "Hello."};
  return {{{user},
           {plain, second},
           {{"a tool's name", "quince"},
            {"a tool's description", "medlar"},
            {"a parameter's name", "damson"},
            {"a parameter's description", "sloe"},
            {"an optional parameter", "greengage"},
            {"the second tool", "loquat"}}},
          {{{"system", "Be brief."}, user}, {plain}, {{"the tools beside a system message", "quince"}}},
          {{user, {"assistant", "Hello."}, user}, {plain}, {{"the tools in a later turn", "quince"}}},
          {{user},
           {rich},
           {{"an enum's values", "kumquat"},
            {"a nested property", "tamarind"},
            {"a nested description", "carob"},
            {"the items of an array", "pomelo"},
            {"a default", "rambutan"}}},
          {{user}, {referring}, {{"what a $ref points to", "feijoa"}, {"the options of anyOf", "salak"}}}};
}

}  // namespace

Facts show_definitions(Attempt& attempt) {
  Arm& arm = attempt.arm;
  Parsed seen;
  std::optional<Sent> first_lacking;
  for (const DefinitionProbe& probe : definition_probes()) {
    const ChatRequest request{.messages = probe.messages,
                              .tools = mapped(probe.tools, [](const std::string& it) {
                                return Tool{.definition = R"({"type": "function", "function": )" + it + "}"};
                              })};
    const std::string body = request_body(arm.endpoint(), request);
    const Fetched fetched = Client{arm, Phase::test_case, Excused::everything}.fetch("/apply-template", body,
                                                                                     quick_call_limit_s(arm));
    // A refusal may quote the request.
    const std::string prompt = string_at(parse_json(fetched.body).value_or(Json()), "prompt");
    for (const auto& [name, word] : probe.parts) {
      if (contains(prompt, word))
        seen.shown.push_back(name);
      else if (!first_lacking)
        first_lacking =
            Sent{.path = "/apply-template", .exchange = {body, fetched.body}, .is_always_kept = true};
    }
  }
  return {.values = seen, .sent = first_lacking};
}

// Templates leave out parts as they like, and some have no tools at all, so only a change counts.
Rulings compare_definitions(const Comparison& comparison) {
  const Tries on_old = tries_named(comparison.before, k_definitions_case);
  const Tries on_new = tries_named(comparison.after, k_definitions_case);
  if (on_old.empty() || on_new.empty()) return {};
  const Strings& before = on_old[0]->get<Parsed>().shown;
  const Strings& after = on_new[0]->get<Parsed>().shown;
  if (before == after) return {};
  const auto only_in = [](const Strings& one, const Strings& other) {
    return join(filtered(one, [&](const std::string& it) { return !has(other, it); }), ", ");
  };
  const std::string lost = only_in(before, after);
  if (lost.empty())
    return {{.change = Change::fixed,
             .detail = "the prompt now has " + only_in(after, before),
             .name = k_definitions_case}};
  return {{.change = Change::regressed,
           .detail = after.empty() ? "the tools' definitions no longer reach the prompt"
                                   : "the prompt no longer has " + lost,
           .failure = failure_of(comparison.run, *on_new[0],
                                 {Outcome::differs, "the prompt", lost, "a prompt without them"}),
           .name = k_definitions_case}};
}

}  // namespace bracket
