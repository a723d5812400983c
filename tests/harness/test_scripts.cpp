#include "checks/all_checks.hpp"
#include "harness/inputs.hpp"
#include "harness/scripted/derive.hpp"
#include "harness/scripted/dialect.hpp"
#include "llama/client/endpoint.hpp"
#include "llama/server/invocation.hpp"
#include "support/fixtures.hpp"
#include "support/property.hpp"

using namespace bracket;
using namespace bracket::test;

namespace {

Dialect json_dialect() {
  return make_dialect({}, data_file("templates/json-calls.jinja"), "");
}

// A template in code: `closing` ends each turn, and `opening` begins the one that is asked for.
Script derive_with(const std::string& closing, const std::string& opening, bool writes_calls = true) {
  return derive_script(
      control_case(case_readers(all_checks())), json_dialect(),
      [&](const ChatRequest& request) {
        std::string prompt;
        for (const auto& message : request.messages) {
          prompt += message.role + ":" +
                    (message.reasoning.empty() ? "" : "<think>" + message.reasoning + "</think>") +
                    message.content;
          if (writes_calls && !message.calls.empty())
            prompt += message.calls[0].name + message.calls[0].arguments;
          prompt += closing;
        }
        return request.ends_with_history ? prompt : prompt + opening;
      },
      true);
}

}  // namespace

TEST_CASE("a script is what the history holds beyond the prompt") {
  CHECK(derive_with("<|im_end|>\n", "assistant:").text == R"(get_time{"city":"Oslo"}<|im_end|>)");
  CHECK(derive_with("[unknown end]", "assistant:").text == R"(get_time{"city":"Oslo"})");
  const Script thinking = derive_with("<|im_end|>", "assistant:<think>");
  CHECK(thinking.text == thinking.reasoning + R"(</think>get_time{"city":"Oslo"}<|im_end|>)");
  CHECK_FALSE(thinking.reasoning.empty());
}

TEST_CASE("reasoning that the prompt opens and the history drops is closed in the script") {
  const Renderer render = [](const ChatRequest& request) {
    std::string prompt = request.tools.at(0).name + k_one_carrier + "<|a|>";
    if (!request.ends_with_history) return prompt + "<think>\n";
    for (const auto& call : request.messages.at(1).calls) prompt += "<tool>" + call.name + call.arguments;
    return prompt + request.messages[1].content + "<|im_end|>";
  };
  const ToolCase control = control_case(case_readers(all_checks()));
  const auto text = [&](ScriptStyle style) {
    return derive_script(control, json_dialect(), render, true, style).text;
  };
  const std::string reasoning = "Let me see.\n</think>\n\n";
  CHECK(text(ScriptStyle::as_in_history) == reasoning + R"(<tool>get_time{"city":"Oslo"}<|im_end|>)");
  CHECK(text(ScriptStyle::ended_by_eos) == reasoning + R"(<tool>get_time{"city":"Oslo"})");
  CHECK(text(ScriptStyle::python) == reasoning + R"([get_time(city="Oslo")]<|im_end|>)");
}

TEST_CASE("what a template makes of a reply, and no model would write, is mended or not testable") {
  const auto derive = [](Message reply, const std::function<std::string(const Message&)>& write) {
    ToolCase tool_case = control_case(case_readers(all_checks()));
    tool_case.expected = std::move(reply);
    const Renderer render = [&](const ChatRequest& request) {
      const std::string prompt = std::string(k_one_carrier) + "<|a|>";
      return request.ends_with_history ? prompt + write(request.messages.at(1)) + "<|im_end|>" : prompt;
    };
    return derive_script(tool_case, json_dialect(), render, true);
  };
  const Message reply{.role = "assistant", .content = "Wait.", .calls = {{"1", "get_time", R"({"a":null})"}}};
  const auto call = [](const Message& it) { return it.calls.at(0).name + it.calls.at(0).arguments; };
  const std::string sound = R"(Wait.get_time{"a":null}<|im_end|>)";
  CHECK(derive(reply, [&](const Message& it) { return it.content + call(it); }).text == sound);
  CHECK(derive(reply, [](const Message& it) { return it.content + R"(get_time"{\"a\":null}")"; }).text ==
        sound);
  CHECK_HAS(derive(reply, [](const Message& it) { return it.content + "get_time{a:}"; }).problem,
            "leaves a null out");
  CHECK_FALSE(derive(reply, [&](const Message& it) { return call(it) + it.content; }).problem.empty());
  CHECK_FALSE(derive(reply, [&](const Message& it) {
                return "<think>" + it.reasoning + it.content + "</think>" + call(it);
              }).problem.empty());
}

TEST_CASE("a template that gives no script says why") {
  CHECK(derive_with("<|im_end|>", "assistant:", false).problem ==
        "the chat template has no support for tool calls");
  CHECK_HAS(derive_with("<|im_end|>", "model:").problem, "unlike the turn that it asks for");
  const Renderer broken = [](const ChatRequest& /*request*/) -> std::string {
    throw ApiError("HTTP 500: no tools", Transport::complete, 500);
  };
  CHECK(derive_script(control_case(case_readers(all_checks())), json_dialect(), broken, true).problem ==
        "the template does not render: HTTP 500: no tools");
}

TEST_CASE("markers come from the header or else are guessed") {
  CHECK(guess_markers("{{ '<|a|>' + x[0] + '[INST]<b><think>' }}{% if a < b %}<|a|>") ==
        Words{"<|a|>", "[INST]", "<think>"});
  const Dialect dialect = make_dialect(
      {"<go>",
       "",
       {{1, {"<stop>"}}, {2, {"<go>", TokenType::user_defined}}, {3, {"<unused7>"}}, {4, {"<|eot_id|>"}}},
       {1}},
      "", "");
  CHECK(dialect.endings == Words{"<stop>", "<|eot_id|>"});
  CHECK(dialect.markers.size() == 3);
  CHECK(dialect.markers.at(1).type == TokenType::user_defined);
}

TEST_CASE("any text can be cut and is then said unchanged") {
  const ScriptedModel model(json_dialect(), "Oslo 東京 \uE000 \u2581");
  CHECK(model.cut("<tool_call>Oslo<|im_end|>", Cut::words).size() == 3);
  CHECK(model.cut("<tool_call>東京", Cut::bytes).size() == 8);
  CHECK(model.gguf().size() < 400'000);
  check_property(
      [&] {
        const auto parts = *rc::gen::container<Words>(rc::gen::element<std::string>(
            "<tool_call>", "<", "Oslo", " ", "\n", "東", "\uE000", "\u2581", "\"}", "\xFF"));
        std::string said;
        for (const int token : model.cut(join(parts, ""), *rc::gen::element(Cut::words, Cut::bytes)))
          said += model.text_of(token);
        RC_ASSERT(said == join(parts, "") + "</s>");
      },
      50);
}

TEST_CASE("the scripted model is served with only the side's template and reasoning settings") {
  const Side side{.command = {.env = {{"LLAMA_ARG_CTX_SIZE", "9"}, {"LLAMA_ARG_THINK", "none"}},
                              .program = "s",
                              .args = {"-ngl", "99", "--chat-template-file", "t.jinja", "-md", "draft.gguf",
                                       "--reasoning_budget", "0", "--api-key", "k"}}};
  const Environment outer = {{"LLAMA_ARG_SPEC_TYPE", "draft-mtp"}};
  const Command command = scripted_side(side, outer).command;
  CHECK(command_line(command) ==
        "env -u LLAMA_ARG_SPEC_TYPE CUDA_VISIBLE_DEVICES=-1 GGML_NO_BACKTRACE=1 HIP_VISIBLE_DEVICES=-1 "
        "LLAMA_ARG_CACHE_TYPE_K=f32 "
        "LLAMA_ARG_CACHE_TYPE_V=f32 LLAMA_ARG_DEVICE=none LLAMA_ARG_ENDPOINT_METRICS=1 "
        "LLAMA_ARG_FLASH_ATTN=off LLAMA_ARG_THINK=none LLAMA_ARG_UBATCH=128 LLAMA_SERVER_SLOTS_DEBUG=1 s "
        "--jinja --no-prefill-assistant "
        "-c 16384 -np 2 -t 1 -ngl 0 --chat-template-file t.jinja --reasoning_budget 0");
  CHECK_FALSE(invocation_of(command, outer).env.contains("LLAMA_ARG_SPEC_TYPE"));
}

TEST_CASE("a boolean that the template prints as Python is scripted as JSON") {
  ToolCase tool_case = control_case(case_readers(all_checks()));
  tool_case.expected.calls.at(0).arguments = R"({"city":true})";
  const Renderer render = [](const ChatRequest& request) {
    return std::string(k_one_carrier) + (request.ends_with_history ? "get_time city=True</s>" : "");
  };
  CHECK(derive_script(tool_case, json_dialect(), render, true).text == "get_time city=true</s>");
}
