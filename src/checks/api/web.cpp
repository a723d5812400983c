// What a browser needs of the server: its web page, and leave to call the API from another page.
#include <regex>

#include "checks/api/api.hpp"
#include "harness/exchange.hpp"
#include "llama/client/request_body.hpp"

namespace bracket {
namespace {

constexpr const char* k_page_case = "web-page";
constexpr const char* k_cors_case = "web-cors";
constexpr const char* k_origin = "http://localhost:3000";

Fetched as_browser(Arm& arm, HttpRequest request) {
  request.timeouts = {prefill_limit_s(arm, 100), quick_call_limit_s(arm)};
  request.headers["Accept-Encoding"] = "gzip";
  request.keeps_headers = true;
  return Client{arm}.fetch_at_once({request}).front();
}

// The paths of the scripts and styles that the page loads from its own server.
Strings files_named_in(const std::string& page) {
  static const std::regex k_file(
      R"re(^(?:src=|href=|import\()["'](?:\./|/)?([\w@][\w@./-]*\.(?:m?js|css))["'?])re");
  constexpr std::size_t k_longest_name = 300;
  constexpr std::size_t k_most_files = 40;
  // Some builds have the whole program in the page, and its text names files too.
  constexpr std::size_t k_markup_bytes = 20'000;
  const std::string markup = page.size() > k_markup_bytes ? page.substr(0, page.find("<script")) : page;
  Strings paths;
  for (const char* start : {"src=", "href=", "import("}) {
    for (auto at = markup.find(start); at != std::string::npos; at = markup.find(start, at + 1)) {
      std::smatch found;
      const std::string text = markup.substr(at, k_longest_name);
      if (paths.size() < k_most_files && std::regex_search(text, found, k_file))
        add_once(paths, "/" + found.str(1));
    }
  }
  return paths;
}

Facts load_page(Attempt& attempt) {
  Arm& arm = attempt.arm;
  if (!attempt.context.view().side_named(arm.label()).commit.empty())
    return {not_testable("a side from git is built without the web page")};
  const auto failure = [](const std::string& path, const Fetched& fetched, const std::string& what) {
    return Facts{problem_of(what), {}, Sent{path, {"", shorten(fetched.body, 2000)}}};
  };
  const Fetched page = as_browser(arm, {"/"});
  if (!page.ok()) return failure("/", page, "the web page is not served: " + failure_text(page));
  if (!contains(lower(page.body.substr(0, 4000)), "<html"))
    return failure("/", page, "the web page is not HTML");
  if (!contains(page.body, "<script")) return failure("/", page, "the web page is empty: it has no script");
  for (const auto& path : files_named_in(page.body)) {
    const Fetched file = as_browser(arm, {path});
    if (!file.ok())
      return failure(path, file,
                     fmt::format("the web page lacks a file: {} gives {}", path, failure_text(file)));
    if (file.body.empty() || contains(file.result.content_type, "html"))
      return failure(path, file,
                     fmt::format("the web page lacks a file: {} is empty, or another page", path));
  }
  return {};
}

// Why a browser would keep the reply from the page; empty when it would not.
std::string refusal_in(const Fetched& fetched, const Strings& wanted_headers) {
  const bool is_preflight = !wanted_headers.empty();
  if (fetched.result.transport != Transport::complete || (is_preflight && fetched.result.status >= 300))
    return "gives " + failure_text(fetched);
  if (!is_one_of(variable(fetched.result.headers, "access-control-allow-origin"), {"*", k_origin}))
    return "does not name the page in Access-Control-Allow-Origin";
  const std::string allowed = lower(variable(fetched.result.headers, "access-control-allow-headers"));
  for (const auto& it : wanted_headers) {
    if (!contains(allowed, it) && !contains(allowed, "*"))
      return fmt::format("does not allow the header {}", it);
  }
  return "";
}

// A browser sends no key with its preflight.
Facts call_from_another_page(Attempt& attempt) {
  Arm& arm = attempt.arm;
  const Strings wanted = {"authorization", "content-type"};
  const std::string key = std::exchange(arm.server->endpoint().api_key, "");
  const Fetched preflight =
      as_browser(arm, {.path = k_chat_path,
                       .headers = {{"Origin", k_origin},
                                   {"Access-Control-Request-Method", "POST"},
                                   {"Access-Control-Request-Headers", join(wanted, ",")}},
                       .method = "OPTIONS"});
  arm.server->endpoint().api_key = key;
  const auto problem = [](const char* request, const std::string& refusal) {
    return problem_of(refusal.empty() ? ""
                                      : fmt::format("browsers cannot call the API (CORS): {} from {} {}",
                                                    request, k_origin, refusal));
  };
  if (const Problem refused = problem("OPTIONS /v1/chat/completions", refusal_in(preflight, wanted)))
    return {refused};
  const std::string chat = request_body(arm.endpoint(), {.messages = {{"user", "Hello"}}, .max_tokens = 2});
  const Fetched reply =
      as_browser(arm, {.path = k_chat_path, .body = chat, .headers = {{"Origin", k_origin}}});
  return {problem("the reply to POST /v1/chat/completions", refusal_in(reply, {}))};
}

}  // namespace

Cases web_cases() {
  return {{.name = k_page_case, .run = load_page, .suits_stand_in = true, .is_optional = true},
          {.name = k_cors_case, .run = call_from_another_page, .suits_stand_in = true, .is_optional = true}};
}

// A request of the user's may have the same name.
bool is_web_case(const Try& made) {
  return is_one_of(made.name, {k_page_case, k_cors_case}) && !made.get<ApiReply>().is_users;
}

// Either may be off on purpose, so only its loss counts.
Rulings rule_web(const Comparison& comparison, const CasePair& pair) {
  if (pair.before[0]->has_failed() && pair.after[0]->has_failed())
    return {{.detail = pair.after[0]->problem.received}};
  Rulings rulings = works_or_fails(comparison, pair);
  rulings[0].cause = pair.name == k_page_case ? "the web page does not load" : "browsers cannot call the API";
  return rulings;
}

}  // namespace bracket
