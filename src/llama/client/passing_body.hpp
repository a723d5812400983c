#pragma once

// Boost 1.74 uses std::exchange without including this.
// clang-format off
#include <utility>
// clang-format on

#include <boost/beast/http/parser.hpp>
#include <functional>
#include <string>

// For the two parsers' .cpp files only.
namespace bracket {

namespace http = boost::beast::http;
using boost::beast::error_code;

constexpr std::size_t k_longest_header = 64U << 10U;

// A body that is handed on as it comes, and never stored.
struct PassingBody {
  using value_type = std::function<void(std::string_view)>;

  struct reader {
    template <class Header>
    reader(Header& /*header*/, value_type& body) : handler(body) {}

    void init(const boost::optional<std::uint64_t>& /*length*/, error_code& error) const { error = {}; }
    std::size_t put(boost::asio::const_buffer piece, error_code& error) const {
      error = {};
      handler({static_cast<const char*>(piece.data()), piece.size()});
      return piece.size();
    }
    void finish(error_code& error) const { error = {}; }

    value_type& handler;
  };
};

}  // namespace bracket
