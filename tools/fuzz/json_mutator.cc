// Mutates JSON as a tree. Nearly every change of a byte is no JSON at all, and never gets past the parser.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using nlohmann::json;

void Collect(json& value, std::vector<json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (json& part : value) Collect(part, values);
}

void MutateTree(json& document, std::minstd_rand& random) {
  constexpr std::array<int64_t, 8> kEdges = {0, 1, -1, 2, 7, INT32_MAX, INT64_MAX, INT64_MIN};
  std::vector<json*> values;
  Collect(document, values);
  json& value = *values[random() % values.size()];
  const json other = *values[random() % values.size()];
  if (random() % 8 == 0) {
    value = other;
  } else if (value.is_number()) {
    value = kEdges.at(random() % kEdges.size());
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else if (value.is_string()) {
    value = other.is_string() ? other : json("");
  } else if (value.is_structured() && !value.empty()) {
    const auto part = std::next(value.begin(), static_cast<int>(random() % value.size()));
    if (value.is_array() && random() % 2 == 0) {
      value.push_back(json(*part));
    } else {
      value.erase(part);
    }
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<std::string> documents = {std::string(data, data + size)};
  if (!json::accept(documents[0])) documents = absl::StrSplit(std::string(documents[0]), '\n');
  std::string& text = documents[random() % documents.size()];
  if (random() % 8 == 0 || !json::accept(text)) return LLVMFuzzerMutate(data, size, max_size);
  json document = json::parse(text);
  MutateTree(document, random);
  text = document.dump();
  const std::string mutated = absl::StrJoin(documents, "\n");
  if (mutated.size() > max_size) return size;
  std::copy(mutated.begin(), mutated.end(), data);
  return mutated.size();
}
