#include "minifier/case/secrets.h"

#include <algorithm>
#include <cctype>

namespace matchstick {
namespace {

using Spellings = std::initializer_list<std::string_view>;

constexpr size_t kShortestSecret = 8;
constexpr size_t kShortestCredential = 16;  // After its prefix.
constexpr size_t kLongestOption = 40;
constexpr std::string_view kSmallLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kUrlEnds("/ \t\n\"'\\\0", 8);

bool IsAlphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool IsSmall(char c) { return c >= 'a' && c <= 'z'; }
bool IsNumeral(char c) { return c >= '0' && c <= '9'; }
bool IsInName(char c) { return IsAlphanumeric(c) || c == '_' || c == '-'; }

// In small letters, and without what parts its words: "apikey" for API_KEY, apiKey and --api-key.
std::string Squeezed(std::string_view name) {
  std::string joined;
  for (const char c : name) {
    if (IsAlphanumeric(c)) joined += static_cast<char>(std::tolower(c));
  }
  return joined;
}

// Only its end counts, since `api_key_file` and `secret_dir` hold paths. `pad_token` and `sort_key` are no secrets.
bool NamesSecret(std::string_view name) {
  const Spellings ends = {"hftoken",      "hubtoken",     "apitoken",    "accesstoken",  "authtoken",
                          "sessiontoken", "refreshtoken", "githubtoken", "apikey",       "wandbkey",
                          "accesskey",    "accountkey",   "privatekey",  "secretkey",    "secret",
                          "password",     "passwd",       "passphrase",  "authorization"};
  const std::string joined = Squeezed(name.substr(name.rfind('.') + 1));
  return joined == "token" || std::ranges::any_of(ends, [&](std::string_view end) { return joined.ends_with(end); });
}

// A word or a number is likely to be in the code too, which must still run.
bool IsCommonplace(std::string_view value) {
  constexpr size_t kLongestWord = 12;
  return value.find_first_not_of("0123456789.") == value.npos ||
         (value.size() <= kLongestWord && value.find_first_not_of(kSmallLetters) == value.npos);
}

bool IsSecretVariable(std::string_view name, std::string_view value) {
  if (IsSecretUnder(name, value)) return true;
  const std::string padded = "_" + std::string(name) + "_";
  const auto has = [&](Spellings words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return padded.find(word) != padded.npos; });
  };
  // Under such a name, what is spelt like an identifier or a path is an option.
  const bool plain =
      std::ranges::all_of(value, [](char c) { return IsSmall(c) || c == '_'; }) || value.starts_with('/');
  return value.size() >= kShortestSecret && !plain && value[0] != '<' && !has({"_FILE_", "_PATH_", "_DIR_"}) &&
         has({"_TOKEN_", "_KEY_", "_SECRET_", "_PASSWORD_", "_PASS_"});
}

// How much at the end of a word is a credential, by the prefix that its issuer gives it.
size_t CredentialIn(std::string_view word) {
  for (const std::string_view prefix :
       Spellings{"hf_", "sk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xoxa-", "xoxb-",
                 "xoxp-", "AKIA", "ASIA", "AIza", "wandb_v1_", "pypi-"}) {
    if (!word.starts_with(prefix) || word.size() < prefix.size() + kShortestCredential) continue;
    // `hf_model_name_or_path` and `hf_BigBirdForMaskedLM` are identifiers.
    const std::string_view rest = word.substr(prefix.size());
    const bool random =
        std::ranges::any_of(rest, IsNumeral) || std::ranges::none_of(rest, IsSmall) || rest.size() >= 30;
    if (random && (prefix != "hf_" || std::ranges::all_of(rest, IsAlphanumeric))) return rest.size();
  }
  return 0;
}

// The password in `://user:password@host`, where `rest` follows the scheme.
std::string_view UrlPassword(std::string_view rest) {
  if (!rest.starts_with("://")) return {};
  rest.remove_prefix(3);
  rest = rest.substr(0, rest.find_first_of(kUrlEnds));
  const size_t colon = rest.find(':');
  const size_t at = rest.rfind('@');
  if (at == rest.npos || colon > at || rest.find_first_of("{}") < at) return {};
  return rest.substr(colon + 1, at - colon - 1);
}

// The string in `name = "..."`, `["name"] = "..."` and `"name": "..."`, where `rest` follows the name. With `listed`,
// also in `"--name", "..."` and `getenv("NAME", "...")`.
std::string_view QuotedValue(std::string_view rest, bool listed) {
  const auto skip = [&](std::string_view marks) {
    const size_t count = std::min(rest.find_first_not_of(marks), rest.size());
    rest.remove_prefix(count);
    return count > 0;
  };
  const bool quoted = skip("\"'");
  skip("] ");
  if (rest.starts_with(": str =")) rest.remove_prefix(std::string_view(": str ").size());
  if (!skip(listed && quoted ? ":=," : ":=")) return {};
  skip(" ");
  if (rest.starts_with("default=")) rest.remove_prefix(std::string_view("default=").size());
  if (rest.starts_with('b') || rest.starts_with('r')) rest.remove_prefix(1);
  // In `"token=" + x + "&"` that quote ends a string, and what follows it is code.
  if (rest.size() < 2 || (rest[0] != '"' && rest[0] != '\'') ||
      std::string_view(" +,.:;%)]}-").find(rest[1]) != rest.npos)
    return {};
  for (size_t at = 1; at < rest.size() && rest[at] != '\n' && rest[at] != '\0'; at += rest[at] == '\\' ? 2 : 1) {
    if (rest[at] == rest[0]) return rest.substr(1, at - 1);
  }
  return {};
}

// The secret that a word is, or that it announces.
std::string_view SecretAt(char before, std::string_view word, std::string_view rest) {
  if (const size_t size = CredentialIn(word); size > 0) return word.substr(word.size() - size);
  if (rest.starts_with("://")) return UrlPassword(rest);
  // `--token=...`, `?api_key=...` and `Bearer ...` have no quotes. Code in their place would have no digit.
  const auto bare = [&] {
    const std::string_view value =
        rest.substr(1, std::ranges::find_if_not(rest.substr(1), IsInName) - rest.begin() - 1);
    return value.size() >= kShortestCredential && std::ranges::any_of(value, IsNumeral) ? value : std::string_view();
  };
  if (word == "Bearer" && rest.starts_with(' ')) return bare();
  if (rest.empty() || std::string_view("\"'=: ").find(rest[0]) == rest.npos || !NamesSecret(word)) return {};
  const bool flag = word.starts_with("--");
  const std::string_view value = QuotedValue(rest, flag || std::ranges::none_of(word, IsSmall));
  if (IsSecretUnder(word, value)) return value;
  return (rest[0] == '=' && (flag || before == '?' || before == '&')) || (flag && rest[0] == ' ') ? bare()
                                                                                                  : std::string_view();
}

}  // namespace

bool IsSecretUnder(std::string_view name, std::string_view text) {
  // A tokenizer's are spelt `<|endoftext|>` or `[UNUSED1]`.
  return text.size() >= kShortestSecret && text[0] != '<' && text[0] != '[' && NamesSecret(name);
}

bool IsProse(std::string_view text) {
  const size_t blank = text.find_first_of(" \n", text.find_first_not_of(" \n"));
  return text.size() > kLongestOption || text.find_first_not_of(" \n", blank) != text.npos;
}

std::vector<std::string> GivenSecrets(const std::vector<std::string>& variables,
                                      const std::vector<std::string>& arguments) {
  std::vector<std::string> given;
  const auto add = [&](std::string_view value) {
    if (value.size() >= kShortestSecret && !IsCommonplace(value)) given.emplace_back(value);
  };
  for (const std::vector<std::string>* words : {&variables, &arguments}) {
    for (std::string_view before; const std::string_view word : *words) {
      const std::string_view name = word.substr(0, word.find('='));
      const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
      if (words == &variables ? IsSecretVariable(name, value) : IsSecretUnder(name, value)) add(value);
      if (before.starts_with("--") && !word.starts_with("--") && IsSecretUnder(before, word)) add(word);
      add(UrlPassword(word.substr(std::min(word.find("://"), word.size()))));
      before = name == word ? word : "";
    }
  }
  return given;
}

void MaskSecrets(std::span<char> text, const std::vector<std::string>& given) {
  const std::string original = " " + std::string(text.begin(), text.end());
  const std::string_view all = original;
  const auto mask = [&](std::string_view secret) {
    if (!secret.empty()) std::ranges::fill(text.subspan(secret.data() - all.data() - 1, secret.size()), 'x');
  };
  for (const std::string& secret : given) {
    for (size_t at = 0; (at = all.find(secret, at + 1)) != all.npos;) mask(all.substr(at, secret.size()));
  }
  for (auto start = all.begin(); (start = std::find_if(start, all.end(), IsInName)) != all.end();) {
    const auto end = std::find_if_not(start, all.end(), IsInName);
    mask(SecretAt(*(start - 1), {start, end}, {end, all.end()}));
    start = end;
  }
}

}  // namespace matchstick
