// What counts as a secret, which no file of a run may hold. It uses only the standard library, since it is the probe
// that asks.
#ifndef MATCHSTICK_MINIFIER_CASE_SECRETS_H_
#define MATCHSTICK_MINIFIER_CASE_SECRETS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace matchstick {

// Whether text that is held under this key, attribute, parameter or flag is a secret, as under `api_key`.
bool IsSecretUnder(std::string_view name, std::string_view text);
// Whether it is free text, as against the name of an option, which code may read under a key that it never spells.
bool IsProse(std::string_view text);

// The secrets among a process's NAME=VALUE variables and its arguments.
std::vector<std::string> GivenSecrets(const std::vector<std::string>& variables,
                                      const std::vector<std::string>& arguments);

// Overwrites with `x` what is among `given`, has the form of a credential, or is quoted after a secret's name. Python
// source stays valid, and every offset in it stays right.
void MaskSecrets(std::span<char> text, const std::vector<std::string>& given);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_SECRETS_H_
