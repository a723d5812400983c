#include "harness/evidence.hpp"

#include "base/masking.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

std::string file_safe(const std::string& name) {
  std::string safe = masked(name).substr(0, 200);
  for (char& letter : safe) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '-';
  }
  return safe;
}

std::string tls_flags(const Endpoint& endpoint) {
  if (!endpoint.url.tls) return "";
  return endpoint.insecure          ? " -k"
         : endpoint.ca_file.empty() ? ""
                                    : " --cacert " + shell_quote(endpoint.ca_file);
}

std::string curl_line(const std::string& folder, const Reproduction& evidence) {
  Strings files = evidence.other_requests;
  files.push_back(evidence.request);
  std::string line = evidence.at_once ? "curl -sSN --parallel --parallel-immediate " : "curl -sSN ";
  bool is_in_background = false;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto [url, hang_up_s, is_beside_next] = sending_of(evidence, i);
    line +=
        fmt::format("{}{}{}{}{}{}", shell_quote(url), evidence.tls_flags,
                    hang_up_s > 0 ? fmt::format(" --max-time {:.3f}", hang_up_s) : "",
                    evidence.is_get ? "" : " -H 'Content-Type: application/json'",
                    evidence.needs_key ? " -H \"Authorization: Bearer $API_KEY\"" : "",
                    evidence.is_get ? "" : " --data-binary " + shell_quote("@" + folder + "/" + files[i]));
    if (i + 1 < files.size())
      line += is_beside_next     ? " & curl -sSN "
              : is_in_background ? "; wait; curl -sSN "
                                 : R"( -w '\n' --next )";
    is_in_background = is_beside_next;
  }
  return line;
}

}  // namespace

Sending sending_of(const Reproduction& evidence, std::size_t place) {
  return place < evidence.sendings.size() ? evidence.sendings[place] : Sending{evidence.url};
}

std::size_t log_size(const Arm& arm) {
  std::error_code error;
  const std::size_t size = fs::file_size(arm.server->log(), error);
  return error ? 0 : size;
}

Sent sent_chat(const Arm& arm, const ChatRequest& request, const Reply& reply) {
  return {k_chat_path, {request_body(arm.endpoint(), request), reply.raw}};
}

Reproduction keep_evidence(RunFolder& folder, Arm& arm, const std::string& name, const Sent& sent) {
  const SavedExchange& exchange = sent.exchange;
  const std::string stem = fmt::format("cases/{:03}-{:04}-{}", arm.launch, arm.kept_exchanges++,
                                       file_safe(name + "-" + arm.label()));
  Reproduction evidence{.request = stem + ".request.json",
                        .reply = stem + ".reply.txt",
                        .url = to_string(arm.endpoint().url) + sent.path,
                        .needs_key = sent.sends_key && !arm.endpoint().api_key.empty(),
                        .server = arm.server->is_launched() ? arm.server->command() : "",
                        .at_once = sent.at_once,
                        .is_get = exchange.request.empty(),
                        .tls_flags = tls_flags(arm.endpoint()),
                        .log_from = arm.case_log_offset,
                        .log_to = log_size(arm)};
  folder.add_text(evidence.request, exchange.request);
  folder.add_file(evidence.reply, masked_output(exchange.reply));
  Strings bodies = sent.other_requests;
  for (const EarlierRequest& it : sent.earlier) {
    bodies.push_back(it.body);
    evidence.sendings.push_back({to_string(arm.endpoint().url) + it.path, it.hang_up_s, it.is_beside_next});
  }
  for (const auto& body : bodies)
    folder.add_text(evidence.other_requests.emplace_back(
                        fmt::format("{}.{}.request.json", stem, evidence.other_requests.size() + 1)),
                    body);
  return evidence;
}

CaseFailure failure_of(const Run& run, const Try& witness, const Problem& shown) {
  CaseFailure failure{run.launch(witness.launch).side,
                      shown.outcome,
                      witness.variant,
                      shown.place,
                      shown.expected,
                      shown.received};
  failure.error_status = witness.error_status;
  failure.launch = witness.launch;
  failure.evidence = witness.evidence;
  if (const auto& evidence = witness.evidence) {
    failure.request = run.folder + "/" + evidence->request;
    failure.reply = run.folder + "/" + evidence->reply;
    failure.server = evidence->server;
    failure.curl = curl_line(run.folder, *evidence);
  }
  return failure;
}

}  // namespace bracket
