#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/text.hpp"

// Reading a server's log.
namespace bracket {

// The start and the end of the log from `offset` on, without colour codes. Bounded, whatever its size.
std::string read_log(const fs::path& path, std::size_t offset = 0);

// The one line that says why the server failed. The last line is often generic, so it is the first error.
// With no error, it is the last line or nothing.
std::string line_that_matters(std::string_view log, bool or_the_last = true);

// "AVX2 FMA OPENMP"; empty when the log does not say.
std::string cpu_features(std::string_view log);

// The config.ini files that the server says it has read, or "none".
std::string config_files(std::string_view log);

// Whether the log leaves out how the model was loaded, as builds from b9151 do without -lv 4.
bool hides_loading(std::string_view log);

// The line in which a backend says that it can use no GPU. Another may have taken the model all the same.
std::string no_gpu_line(std::string_view log);

// "GPU memory (CUDA)" or "host memory", if `line` says that it ran out; otherwise empty. The `log` around it
// may say which.
std::string lacking_memory(std::string_view line, std::string_view log);

// Whether a log or an error says that memory ran out, in any backend's words; or that the port was taken.
bool lacks_memory(std::string_view text);
bool lacks_port(std::string_view text);

}  // namespace bracket
