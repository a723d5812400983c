#include "flows/recorder/recording.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/masking.hpp"
#include "base/os/terminal.hpp"
#include "llama/requests/recording_format.hpp"
#include "llama/requests/request_fields.hpp"

namespace bracket {
namespace {

void tell_user(const std::string& text) {
  write_to(Standard::error, "llama-bracket: " + printable(text) + "\n");
}

// An agent may read its own configuration into a prompt. A short key is a placeholder such as "no-key", and
// masking that would change the user's text.
std::string without_keys(std::string text, const Strings& keys) {
  constexpr std::size_t k_shortest_key = 16;
  for (const auto& key : keys) {
    if (key.size() >= k_shortest_key && key.find_first_of("\"\\{}[],") == std::string::npos)
      text = replace_all(text, key, k_mask);
  }
  return text;
}

}  // namespace

Recording::Recording(const fs::path& path) : m_path(path), m_file(open_file(path, Open::append_or_make)) {
  const auto status = m_file ? file_status(m_file) : std::nullopt;
  if (!status)
    throw InputError("cannot write '{}': {}; give a file in a folder that exists and is writable",
                     path.string(), last_error());
  if (!status->is_regular)
    throw InputError("'{}' is not a file; give the name of a file to write", path.string());
  m_size = status->size;
  if (m_size > 0 && read_file(path, k_recording_header.size()) != k_recording_header)
    throw InputError("'{}' exists and is not a recording; remove it, or give another name", path.string());
  if (!try_lock(m_file, Lock::exclusive))
    throw InputError("another `record` is writing '{}'; stop it, or give another name", path.string());
  if (!make_file_private(m_file))
    throw InputError("'{}' cannot be made private: {}; give a file of your own", path.string(), last_error());
  drop_broken_line();
  if (m_size == 0 && !append_line(std::string(k_recording_header)))
    throw InputError("cannot write '{}'; give a file on a disk with room", path.string());
  m_next_id = m_size;  // the file has fewer requests than bytes
}

// What a kill, or a full disk, has left behind the last line break.
void Recording::drop_broken_line() {
  constexpr std::size_t k_step = 1U << 16U;
  while (m_size > 0) {
    const std::size_t from = m_size - std::min(m_size, k_step);
    const auto last = read_file(m_path, m_size - from, from).value_or("\n").rfind('\n');
    m_size = last == std::string::npos ? from : from + last + 1;
    if (last != std::string::npos) break;
  }
  if (!truncate_file(m_file, m_size))
    throw InputError("cannot write '{}': {}; give another file", m_path.string(), last_error());
}

bool Recording::append_line(const std::string& line) {
  if (m_has_failed) return false;
  const bool is_full = m_size + line.size() >= k_largest_session;
  m_has_failed = is_full || !write_all(m_file.get(), line + "\n");
  if (m_has_failed)
    tell_user(fmt::format("'{}' {}. Requests are still passed on, but no more are saved", m_path.string(),
                          is_full ? "has reached its limit of 2 GiB" : "cannot be written: " + last_error()));
  else
    m_size += line.size() + 1;
  return !m_has_failed;
}

void Recording::write_request(std::size_t id, const std::string& route, const std::string& body,
                              Strings keys) {
  auto json = parse_json(body);
  if (!json || !has_prompt(*json)) return tell_left_out("its body is not the JSON of a completion");
  append(keys, take_keys(*json));
  const std::string text = without_keys(to_text(*json), keys);
  if (append_line(fmt::format(R"({{"request":{},"path":{},"body":{}}})", id, to_text(route), text)))
    ++m_requests;
}

std::size_t Recording::add_request(std::string route, std::string body, Strings keys) {
  const std::scoped_lock lock(m_mutex);
  if (m_writing.valid()) m_writing.wait();
  m_writing = std::async(std::launch::async, &Recording::write_request, this, m_next_id, std::move(route),
                         std::move(body), std::move(keys));
  return m_next_id++;
}

void Recording::add_reply(std::size_t id, int status, std::optional<int> tokens) {
  const std::scoped_lock lock(m_mutex);
  m_writing = std::async(std::launch::async, [=, this, earlier = std::move(m_writing)]() mutable {
    if (earlier.valid()) std::exchange(earlier, {}).wait();
    append_line(to_text({{"reply", id}, {"status", status}, {"tokens", tokens ? Json(*tokens) : Json()}}));
  });
}

void Recording::flush() {
  const std::scoped_lock lock(m_mutex);
  if (m_writing.valid()) m_writing.wait();
}

void tell_left_out(std::string_view why) {
  tell_user(fmt::format("a request was passed on and not saved, since {}", why));
}

}  // namespace bracket
