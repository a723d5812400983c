// Any stream gives a reply, and the same one however it is cut.
#include <cstdlib>

#include "llama/client/reply.hpp"

namespace {

bracket::Reply read_in_pieces(std::string_view body, std::size_t piece) {
  bracket::ReplyReader reader(true, 100'000);
  for (std::size_t at = 0; at < body.size(); at += piece) {
    if (reader.feed(200, body.substr(at, piece), 0) == bracket::ReadResult::enough) break;
  }
  return reader.finish({.status = 200});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const auto whole = read_in_pieces({data, size}, size + 1);
  const auto cut = read_in_pieces({data, size}, 1 + size % 7);
  if (whole.error != cut.error || whole.content != cut.content || whole.calls.size() != cut.calls.size())
    std::abort();
  return 0;
}
