#include "checks/fuzz/schemas.hpp"

namespace bracket::fuzz {
namespace {

SchemaSample sample(const char* schema, const char* fits, const char* breaks = nullptr) {
  return {literal(schema), literal(fits), breaks != nullptr ? std::optional(literal(breaks)) : std::nullopt};
}

SchemaSample string_with(const char* key, Json value, std::string fits, std::optional<Json> breaks) {
  return {{{"type", "string"}, {key, std::move(value)}}, std::move(fits), std::move(breaks)};
}

SchemaSample draw_pattern(Draw& draw) {
  using Atom = std::pair<std::string, std::string>;  // a pattern, and what it matches
  auto [pattern, text] = draw.pick<Atom>("matches",
                                         {{"letter", {"a", "a"}},
                                          {"class", {"[a-f0-9]", "c"}},
                                          {"digit", {"\\d", "7"}},
                                          {"word", {"\\w", "w"}},
                                          {"blank", {"\\s", " "}},
                                          {"digit-in-class", {"[\\d_]", "7"}},
                                          {"negated", {"[^~]", "k"}},
                                          {"dash-in-class", {"[a-z._-]", "-"}},
                                          {"escaped-dash", {"[a\\-z]", "-"}},
                                          {"dot", {"\\.", "."}},
                                          {"slash", {"\\/", "/"}},
                                          {"bracket", {"\\[", "["}},
                                          {"non-ascii", {"[à-ü]", "é"}}},
                                         Odds::often);
  pattern = fmt::format(fmt::runtime(draw.pick<std::string>("group",
                                                            {{"none", "{}"},
                                                             {"plain", "({})"},
                                                             {"non-capturing", "(?:{})"},
                                                             {"either", "(xy|{})"},
                                                             {"non-capturing-either", "(?:xy|{})"},
                                                             {"nested", "(x|({}))"}},
                                                            Odds::always)),
                        pattern);
  const auto [quantifier, times] = draw.pick<std::pair<std::string, int>>("repeat",
                                                                          {{"once", {"", 1}},
                                                                           {"plus", {"+", 2}},
                                                                           {"star", {"*", 2}},
                                                                           {"optional", {"?", 1}},
                                                                           {"exactly", {"{3}", 3}},
                                                                           {"range", {"{1,64}", 2}},
                                                                           {"at-least", {"{2,}", 2}},
                                                                           {"lazy", {"+?", 2}}},
                                                                          Odds::often);
  const std::string fits = "id" + join(Strings(static_cast<std::size_t>(times), text), "");
  return string_with("pattern",
                     fmt::format(fmt::runtime(draw.has("unanchored", Odds::rare) ? "id{}{}" : "^id{}{}$"),
                                 pattern, quantifier),
                     fits, Json("~"));
}

SchemaSample draw_range(Draw& draw) {
  const std::int64_t bound = std::stoll(draw.one_of("bound",
                                                    {"10", "0", "-1", "1", "-15", "99", "255", "1000",
                                                     "65535", "-2147483648", "4294967296", "1767225600000"},
                                                    Odds::often));
  const std::string key =
      draw.one_of("keyword", {"maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum"}, Odds::often);
  const int inward = contains(key, "aximum") ? -1 : 1;
  const std::int64_t edge = bound + (key.starts_with("exclusive") ? inward : 0);
  SchemaSample range{{{"type", "integer"}, {key, bound}}, edge, Json(edge - inward)};
  if (const int span = draw.number("span", {"0", "5", "120", "100000"}); span > 0)
    range.schema[inward < 0 ? "minimum" : "maximum"] = edge + std::int64_t{inward} * span;
  return range;
}

SchemaSample draw_length(Draw& draw) {
  const int most = draw.number("max-length", {"4", "255", "1999", "2000", "4096", "100000"}, Odds::often);
  SchemaSample length =
      string_with("maxLength", most, "four", most == 4 ? std::optional<Json>("fiver") : std::nullopt);
  if (draw.has("min-length")) {
    length.schema["minLength"] = 4;
    length.breaks = "one";
  }
  return length;
}

SchemaSample draw_choices(Draw& draw, const std::string& kind) {
  const std::string text = draw.pick("text", text_kinds(), Odds::often);
  if (kind == "string") return {{{"type", "string"}}, text};
  if (kind == "const") return {{{"const", text}}, text, Json("other")};
  Json choices = {"first", text};
  for (int i = draw.number("more-choices", {"0", "40"}, Odds::rare); i > 0; --i)
    choices.push_back(fmt::format("item {}", i));
  SchemaSample choice = string_with("enum", choices, text, Json("other"));
  if (draw.has("untyped")) choice.schema.erase("type");
  return choice;
}

SchemaSample draw_format(Draw& draw) {
  const Menu<std::string> formats = {{"date", "2026-01-31"},
                                     {"time", "23:59:01Z"},
                                     {"date-time", "2026-01-31T23:59:01.250+02:00"},
                                     {"uuid", "3f2a9c1e-0b7d-4e55-8a10-6c4d2b9e7f00"},
                                     {"uri", "https://example.org/a?b=1"},
                                     {"email", "a@example.org"}};
  const std::string fits = draw.pick("format", formats, Odds::always);
  return string_with("format",
                     std::ranges::find(formats, fits, &Menu<std::string>::value_type::second)->first, fits,
                     std::nullopt);
}

SchemaSample draw_leaf(Draw& draw) {
  if (draw.has("pattern")) return draw_pattern(draw);
  const std::string kind = draw.one_of(
      "value", {"integer", "string", "other", "range", "enum", "const", "length", "format"}, Odds::always);

  if (kind == "range") return draw_range(draw);
  if (kind == "length") return draw_length(draw);
  if (kind == "format") return draw_format(draw);
  if (kind == "integer") return sample(R"({"type": "integer"})", "7", R"("red")");
  if (kind != "other") return draw_choices(draw, kind);
  static const Menu<SchemaSample> k_others = {
      {"boolean", sample(R"({"type": "boolean"})", "false", "2")},
      {"null", sample(R"({"type": "null"})", "null", "2")},
      {"fraction", sample(R"({"type": "number", "minimum": -1})", "-0.25", "true")},
      {"exponent", sample(R"({"type": "number"})", "1e-07", "true")},
      {"large", sample(R"({"type": "integer"})", "1767225600000", "1.5")},
      {"safe-integer",
       sample(R"({"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991})", "-40",
              "1.5")},
      {"anything", sample("{}", R"({"b": [1]})")},
      {"described-only", sample(R"({"description": "Anything."})", R"({"b": 1})")},
      {"true", sample("true", R"({"b": 1})")},
      {"any-object", sample(R"({"type": "object"})", R"({"b": {"c": null}})", "[]")},
      {"empty-object", sample(R"({"type": "object", "properties": {}})", "{}", "[]")},
      {"any-array", sample(R"({"type": "array"})", R"([1, "x"])", "{}")},
      {"empty-array", sample(R"({"type": "array", "items": {"type": "string"}})", "[]", "[1]")},
      {"mixed-enum", sample(R"({"enum": [1, "two", null, true]})", "true", "3")},
      {"type-list", sample(R"({"type": ["integer", "boolean"]})", "true", "[]")}};
  return draw.pick("kind", k_others, Odds::always);
}

SchemaSample around(Json schema, const SchemaSample& inner, const std::function<Json(const Json&)>& wrap) {
  return {std::move(schema), wrap(inner.fits),
          inner.breaks ? std::optional(wrap(*inner.breaks)) : std::nullopt};
}

// `root` takes the definitions that references point to.
SchemaSample draw_wrapping(Draw& draw, const std::string& key, Odds odds, SchemaSample inner, Json& root) {
  const std::string kind = draw.one_of(
      key,
      {"nothing", "array", "object", "ref", "nullable", "any-of", "one-of", "all-of", "map", "tuple",
       "bounded-array", "long-array", "old-ref", "path-ref", "recursive", "type-or-null", "annotated"},
      odds);
  const Json& schema = inner.schema;
  const auto listed = [](const Json& it) { return Json::array({it}); };
  const auto keyed = [](const Json& it) { return Json{{"b", it}}; };
  const auto same = [](const Json& it) { return it; };
  const auto define = [&](const char* place, Json definition) {
    root[place]["My_" + key] = std::move(definition);
    return Json{{"$ref", fmt::format("#/{}/My_{}", place, key)}};
  };
  const Json other = literal(R"({"type": "object", "properties": {"z": {"const": 0}}, "required": ["z"]})");
  if (kind == "array") return around({{"type", "array"}, {"items", schema}}, inner, listed);
  if (kind == "long-array")
    return around({{"type", "array"}, {"items", schema}, {"maxItems", 3000}}, inner, listed);
  if (kind == "tuple")
    return around({{"type", "array"}, {"prefixItems", listed(schema)}, {"items", listed(schema)}}, inner,
                  listed);
  if (kind == "bounded-array")
    return {{{"type", "array"}, {"items", schema}, {"minItems", 1}, {"maxItems", 2}},
            Json::array({inner.fits, inner.fits}),
            Json::array({inner.fits, inner.fits, inner.fits})};
  if (kind == "object")
    return around({{"type", "object"}, {"properties", keyed(schema)}, {"required", listed("b")}}, inner,
                  keyed);
  if (kind == "map") return around({{"type", "object"}, {"additionalProperties", schema}}, inner, keyed);
  if (kind == "ref") return around(define("$defs", schema), inner, same);
  if (kind == "old-ref") return around(define("definitions", schema), inner, same);
  if (kind == "path-ref") {
    const std::string path = define("$defs", {{"anyOf", Json::array({other, schema})}}).at("$ref");
    return around({{"$ref", path + "/anyOf/1"}}, inner, same);
  }
  if (kind == "all-of") return around({{"allOf", listed(define("$defs", schema))}}, inner, same);
  if (kind == "nullable")
    return around({{"anyOf", Json::array({schema, {{"type", "null"}}})}, {"default", nullptr}}, inner, same);
  if (kind == "any-of" || kind == "one-of")
    return around({{kind == "any-of" ? "anyOf" : "oneOf", Json::array({other, schema})}}, inner, same);
  if (kind == "recursive") {
    const Json self = define("$defs", nullptr);
    return around(define("$defs", {{"type", "object"},
                                   {"properties", {{"b", schema}, {"next", self}}},
                                   {"required", listed("b")}}),
                  inner, [&](const Json& it) {
                    return Json{{"b", inner.fits}, {"next", keyed(it)}};
                  });
  }
  if (kind == "type-or-null" && member(schema, "type").is_string() && schema.at("type") != "null")
    inner.schema["type"] = Json::array({schema.at("type"), "null"});
  if (kind == "annotated" && schema.is_object())
    inner.schema.update({{"title", "A"},
                         {"description", "Say \"which\",\nbriefly."},
                         {"default", inner.fits},
                         {"examples", listed(inner.fits)}});
  return inner;
}

}  // namespace

SchemaSample draw_schema(Draw& draw) {
  Json root = {{"type", "object"}, {"properties", Json::object()}, {"required", Json::array()}};
  SchemaSample inner = draw_wrapping(draw, "inside1", Odds::often, draw_leaf(draw), root);
  inner = draw_wrapping(draw, "inside2", Odds::rare, std::move(inner), root);
  const auto key = draw.pick<std::string>("key",
                                          {{"plain", "a"},
                                           {"keyword", "type"},
                                           {"properties", "properties"},
                                           {"rule-name", "root"},
                                           {"dashed", "-i"},
                                           {"dotted", "file.path"},
                                           {"spaced", "first name"},
                                           {"non-ascii", "größe"},
                                           {"prefix", "be"}},
                                          Odds::rare);
  const std::string others =
      draw.one_of("beside", {"nothing", "required", "optional", "left-out", "many-left-out"});
  Json value = Json::object();
  const int count = others == "nothing" ? 0 : others == "many-left-out" ? 24 : 1;
  for (int i = 0; i < count; ++i) root["properties"][fmt::format("before{}", i)] = {{"type", "integer"}};
  if (is_one_of(others, {"required", "optional"})) value["before0"] = 1;
  if (others == "required") root["required"].push_back("before0");
  root["properties"][key] = inner.schema;
  // A grammar has the required keys first, so one that is optional must not come ahead of such a key.
  if (others != "optional" && !draw.has("optional")) root["required"].push_back(key);
  SchemaSample whole = around({}, inner, [&](const Json& it) {
    Json with = value;
    with[key] = it;
    return with;
  });
  // llama.cpp allows no other key unless it is told to.
  if (const std::string strict = draw.one_of("strict", {"no", "yes", "implied"}); strict != "no") {
    if (strict == "yes")
      root.update({{"additionalProperties", false}, {"$schema", "http://json-schema.org/draft-07/schema#"}});
    whole.breaks = whole.fits;
    (*whole.breaks)["more"] = 1;
  }
  whole.schema = std::move(root);
  return whole;
}

}  // namespace bracket::fuzz
