#pragma once

#include "harness/exchange.hpp"

namespace bracket {

struct RoutedModel {
  std::string name;
  std::string status;  // "unloaded", "loading", "loaded" or "sleeping"
  std::string file;    // empty for a download
  bool chats = true;
  bool has_failed = false;

  bool is_loaded() const { return status == "loaded" || status == "sleeping"; }
};

// A router's own routes. Where a function gives a string, that is what went wrong, or nothing.
class RouterClient {
 public:
  explicit RouterClient(Arm& arm);

  std::vector<RoutedModel> models() const;
  // These wait until it is done, and do nothing when it is so already.
  std::string load(const std::string& name) const;
  std::string unload(const std::string& name) const;
  // Asks each for a token, all at once. A router that does not load by itself is told to.
  std::string ask(const Strings& names) const;
  // Whether the server behind the name has the file that the list gives for it.
  std::string check_file(const RoutedModel& model) const;

  bool loads_by_itself() const { return m_loads_by_itself; }
  bool holds_several() const { return m_holds_several; }

 private:
  RoutedModel model(const std::string& name) const;
  std::string command(const char* path, const std::string& name, bool is_to_be_loaded) const;

  Arm& m_arm;
  bool m_loads_by_itself = true;
  bool m_holds_several = true;
};

}  // namespace bracket
