#include "harness/calls/sender.hpp"

#include "harness/exchange.hpp"
#include "llama/client/request_body.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/side.hpp"

namespace bracket {

Reply CallSender::send(ChatRequest request) {
  request.stream = variant != Variant::unstreamed;
  request.keeps_raw_reply = true;
  SavedExchange& exchange = note(k_chat_path, request).exchange;
  Reply reply = Client{arm}.chat(request, static_cast<int>(exchange.request.size()));
  exchange.reply = std::move(reply.raw);
  calls = reply.calls;
  return reply;
}

Sent& CallSender::note(const std::string& path, const ChatRequest& request) {
  return last.emplace(Sent{path, {request_body(arm.endpoint(), request)}});
}

bool keeps_reasoning_in_content(const Side& side) {
  const std::string inherited =
      variable(server_environment(side.command, current_environment()), "LLAMA_ARG_THINK");
  return is_one_of(flag_value(side.command.args, {"--reasoning-format"}).value_or(inherited),
                   {"none", "deepseek-legacy"});
}

}  // namespace bracket
