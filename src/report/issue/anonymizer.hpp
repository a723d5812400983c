#pragma once

#include "data/run.hpp"

namespace bracket {

// Takes out of a text what would tell strangers who ran it, and where.
class Anonymizer {
 public:
  explicit Anonymizer(const Run& run);

  // Without keys, the home folder, and the names of the user and of the machines.
  std::string text(std::string_view raw) const;
  // For what a server has said. A path is also cut to its last part, and only loopback addresses are left.
  std::string machine_text(std::string_view raw) const;

 private:
  void learn(const Side& side);
  void learn_path(const std::string& path);
  void learn_host(const std::string& host);

  Strings m_homes;
  Strings m_users;
  Strings m_hosts;
  Strings m_folders;  // longest first
};

}  // namespace bracket
