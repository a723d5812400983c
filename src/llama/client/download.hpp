#pragma once

#include <cstdint>

#include "base/files.hpp"
#include "llama/client/endpoint.hpp"

// GETs from the internet: through the user's proxy, along redirects, and again after a mishap. These throw
// RunError when they are interrupted.
namespace bracket {

// The host could not be reached, or would not give what we asked for.
struct WebError : RunError {
  using RunError::RunError;
};

// A whole reply, with its headers, whatever its status. The token goes to the URL's own host and port alone.
// Throws WebError.
Fetched fetch_from_web(const std::string& url, const std::string& token = "",
                       const std::map<std::string, std::string>& headers = {});

// Goes on where the file ends, until it has `size` bytes. False when the host has no such file. Throws
// WebError, and fs::filesystem_error.
bool download(const std::string& url, const fs::path& file, std::uintmax_t size,
              const std::function<void(std::uintmax_t bytes)>& on_progress);

}  // namespace bracket
