#pragma once

#include <functional>
#include "base/files.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

namespace bracket {

struct RecordedTurn {
  std::string route;
  std::size_t offset = 0;  // of its body, in the spool
  std::size_t bytes = 0;
  int reply_tokens = 0;  // 0 when the file does not say
};

// A client's requests, in order. The bodies lie in a nameless file, so memory does not grow with them.
struct RecordedSession {
  std::vector<RecordedTurn> turns;
  Strings notes;  // what was left out
  std::string fingerprint;
  Fd spool;

  std::string body(std::size_t turn) const;
};

// The file itself, or the files of a folder of captures.
std::vector<fs::path> session_files(const fs::path& path);

// A recording, a HAR file, llama-swap's captures, or plain request bodies. Throws InputError, which quotes
// nothing of the file.
RecordedSession read_session(const fs::path& path);

// One object of a file of JSON.
struct JsonEntry {
  std::string_view text;  // empty when it is over `largest`
  int line = 0;
};

// Hands over each object of a list, of a file of JSON lines, or of a HAR file's log, and holds only one at a
// time. Gives the line of a last one that the file breaks off in. Throws InputError.
std::optional<int> for_each_entry(const fs::path& file, std::size_t largest,
                                  const std::function<void(const JsonEntry&)>& take);

}  // namespace bracket
