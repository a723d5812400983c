#include "checks/session/recorded.hpp"

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/random.hpp"
#include "harness/wire/reply.hpp"
#include "llama/requests/recording_format.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

// A HAR entry holds its request escaped, and the reply beside it.
constexpr std::size_t k_largest_entry = 3 * k_largest_recorded_request;

std::string har_text(const Json& content) {
  const std::string text = string_at(content, "text");
  return string_at(content, "encoding") == "base64" ? from_base64(text) : text;
}

int tokens_of_reply(const std::string& body) {
  WireReader reader(200, WireDetail::without_shape);
  reader.feed(body);
  return reader.finish().tokens.value_or(0);
}

class SessionReader {
 public:
  explicit SessionReader(fs::path path) : m_path(std::move(path)) {
    const TempFolder folder;  // the file outlives its name
    m_session.spool = open_file(folder.path() / "spool", Open::read_and_write);
  }

  RecordedSession read() {
    for (const fs::path& file : session_files(m_path)) {
      const auto broken = for_each_entry(file, k_largest_entry, [&](const JsonEntry& it) { take(file, it); });
      if (broken)
        m_session.notes.push_back(
            fmt::format("{} breaks off at line {}, and is read up to there", base_name(file), *broken));
    }
    for (const auto& [why, count] : m_left_out)
      m_session.notes.push_back(fmt::format(
          "{} left out, {}", count == 1 ? "1 request is" : fmt::format("{} requests are", count), why));
    if (m_turns.empty())
      throw InputError(
          "--session '{}' holds no request for a completion{}; record one with `llama-bracket record`, or "
          "save the HAR file with its content",
          m_path.string(), m_session.notes.empty() ? "" : " (" + join(m_session.notes, "; ") + ")");
    // Browsers and llama-swap may list the newest first.
    std::ranges::stable_sort(m_turns, {}, &PlacedTurn::place);
    m_session.turns = mapped(m_turns, &PlacedTurn::turn);
    m_session.fingerprint = fmt::format("{:016x}", m_hash);
    return std::move(m_session);
  }

 private:
  struct PlacedTurn {
    std::pair<std::string, double> place;  // a time, or else a number
    RecordedTurn turn;
  };

  void take(const fs::path& file, const JsonEntry& entry) {
    if (entry.text.empty()) return leave_out("since they are over 32 MiB");
    const auto parsed = parse_json(entry.text);
    if (!parsed)
      throw InputError("--session '{}': the entry at line {} is not valid JSON; correct or remove it",
                       file.string(), entry.line);
    const Json& json = *parsed;
    if (const auto version = number_at(json, "llama_bracket_session")) {
      if (version != 1)
        throw InputError("--session '{}' was recorded by a later version; update llama-bracket",
                         file.string());
      m_by_id.clear();
    } else if (json.contains("req_path")) {
      add(string_at(json, "req_path"), parse_json(from_base64(string_at(json, "req_body"))),
          tokens_of_reply(from_base64(string_at(json, "resp_body"))),
          {"", number_at(json, "id").value_or(0)});
    } else if (const Json& request = member(json, "request"); request.is_object()) {
      if (string_at(request, "method") != "POST") return;
      add(string_at(request, "url"), parse_json(har_text(member(request, "postData"))),
          tokens_of_reply(har_text(member(member(json, "response"), "content"))),
          {string_at(json, "startedDateTime"), 0});
    } else {
      take_own(json);
    }
  }

  void take_own(const Json& json) {
    if (const auto id = number_at(json, "reply"); id && m_by_id.contains(*id)) {
      m_turns[m_by_id[*id]].turn.reply_tokens = count_at(json, "tokens").value_or(0);
    } else if (json.contains("body")) {
      const std::size_t place = m_turns.size();
      add(json.contains("path") ? string_at(json, "path") : "/v1/chat/completions", json["body"], 0, {});
      if (m_turns.size() > place) m_by_id[number_at(json, "request").value_or(-1)] = place;
    } else if (has_prompt(json)) {
      add(json.contains("messages") ? "/v1/chat/completions"
          : json.contains("input")  ? "/v1/responses"
                                    : "/v1/completions",
          json, 0, {});
    }
  }

  void add(const std::string& target, const std::optional<Json>& body, int reply_tokens,
           std::pair<std::string, double> place) {
    const std::string route = completion_route(target);
    if (route.empty()) return;
    if (!body || !has_prompt(*body)) return leave_out("since the file does not have their bodies");
    const std::string text = to_text(*body);
    if (text.size() > k_largest_recorded_request) return leave_out("since they are over 32 MiB");
    m_is_full |= m_turns.size() == k_most_session_turns || m_spooled + text.size() > k_largest_session;
    if (m_is_full) return leave_out("since a session has at most 10,000 requests and 2 GiB");
    if (!write_all(m_session.spool.get(), text))
      throw InputError(
          "--session '{}' cannot be copied to a temporary file: {}; set TMPDIR to a folder with room",
          m_path.string(), last_error());
    m_turns.push_back(
        {std::move(place), {route, m_spooled, text.size(), reply_tokens, 2 * rough_prompt_tokens(text)}});
    m_spooled += text.size();
    m_hash = Random(m_hash, text).next();
  }

  void leave_out(const std::string& why) { ++m_left_out[why]; }

  fs::path m_path;
  RecordedSession m_session;
  std::vector<PlacedTurn> m_turns;
  std::map<double, std::size_t> m_by_id;  // a recording has each reply on a later line than its request
  std::map<std::string, int> m_left_out;
  std::size_t m_spooled = 0;
  std::uint64_t m_hash = 0;
  bool m_is_full = false;
};

}  // namespace

std::string RecordedSession::body(std::size_t turn) const {
  if (is_built_in) return turns.at(turn).text;
  std::string text(turns.at(turn).bytes, '\0');
  if (!seek(spool, turns[turn].offset) || read_some(spool, text) != text.size())
    throw RunError("the temporary copy of the session cannot be read: " + last_error());
  return text;
}

std::vector<fs::path> session_files(const fs::path& path) {
  if (!is_folder(path)) return {path};
  return filtered(list_folder(path), [](const fs::path& it) {
    return is_file(it) && !base_name(it).starts_with('.') &&
           is_one_of(lower(it.extension().string()), {"", ".json", ".jsonl", ".har"});
  });
}

RecordedSession read_session(const fs::path& path) {
  return SessionReader(path).read();
}

}  // namespace bracket
