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
  const auto requests = mapped(files, [&](const std::string& file) {
    return fmt::format("{}{}{}{}{}", shell_quote(evidence.url), evidence.tls_flags,
                       evidence.is_get ? "" : " -H 'Content-Type: application/json'",
                       evidence.needs_key ? " -H \"Authorization: Bearer $API_KEY\"" : "",
                       evidence.is_get ? "" : " --data-binary " + shell_quote("@" + folder + "/" + file));
  });
  return fmt::format("curl -sSN {}{}", evidence.at_once ? "--parallel --parallel-immediate " : "",
                     join(requests, R"( -w '\n' --next )"));
}

}  // namespace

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
  for (const auto& body : sent.other_requests)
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
