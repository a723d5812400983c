#pragma once

#include <functional>
#include "base/files.hpp"
#include "base/names.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

namespace bracket {

// The built-in session has the last three, whose replies are too short to be judged.
BRACKET_NAMED_ENUM(TurnKind, recorded, step, aside, edit);

struct RecordedTurn {
  std::string route;
  std::size_t offset = 0;  // of its body, in the spool
  std::size_t bytes = 0;
  int reply_tokens = 0;  // 0 when the file does not say
  int prompt_bytes = 0;  // as text, which a picture is not
  TurnKind kind = TurnKind::recorded;
  std::string text;  // its body, in the built-in session
};

// A client's requests, in order. The bodies lie in a nameless file, so memory does not grow with them.
struct RecordedSession {
  std::vector<RecordedTurn> turns;
  Strings notes;  // what was left out
  std::string fingerprint;
  Fd spool;
  bool is_built_in = false;  // so its text is not private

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
