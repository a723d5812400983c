#include "checks/parser/definitions.hpp"

#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"
#include "harness/exchange.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

struct ShownDefinitions {
  int launch = 0;
  Strings shown;                         // the parts that the prompts hold
  std::optional<Reproduction> evidence;  // of the first prompt that lacks one
};
BRACKET_FIELDS(ShownDefinitions, launch, shown, evidence)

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

StoredRecord definitions_record() {
  return record_named<ShownDefinitions>("shown_definitions");
}

void show_definitions(CheckContext& context) {
  Arm& arm = context.arms.front();
  context.begin_case(arm, k_definitions_case);
  ShownDefinitions record{arm.launch};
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
        record.shown.push_back(name);
      else if (!record.evidence)
        record.evidence =
            context.keep_evidence(arm, k_definitions_case, "/apply-template", {body, fetched.body});
    }
  }
  context.record(std::move(record));
}

void assess_definitions(const Assessment& assessment, const std::string& side) {
  const auto* before = assessment.first<ShownDefinitions>(assessment.baseline());
  const auto* after = assessment.first<ShownDefinitions>(side);
  // Templates leave out parts as they like, and some have no tools at all, so only a change counts.
  if (before == nullptr || after == nullptr || before->shown == after->shown) return;
  const auto only_in = [](const ShownDefinitions& one, const ShownDefinitions& other) {
    return join(filtered(one.shown, [&](const std::string& it) { return !has(other.shown, it); }), ", ");
  };
  const std::string lost = only_in(*before, *after);
  CaseResult result =
      assessment.new_case(side, k_definitions_case, lost.empty() ? Change::fixed : Change::regressed,
                          lost.empty()           ? "the prompt now has " + only_in(*after, *before)
                          : after->shown.empty() ? "the tools' definitions no longer reach the prompt"
                                                 : "the prompt no longer has " + lost);
  result.harm = Harm::tool_call;
  result.is_tool_call = true;
  if (!lost.empty())
    result.failure =
        failure_of(assessment.run, after->launch, Variant::unstreamed,
                   {Outcome::differs, "the prompt", lost, "a prompt without them"}, after->evidence);
  assessment.add(std::move(result));
}

}  // namespace bracket
