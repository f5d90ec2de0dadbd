#include "minifier/case/values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "minifier/case/dtype.h"

namespace matchstick {
namespace {

double OneDigit(double value) { return ElementValue(absl::StrFormat("%.1g", value)); }

}  // namespace

Path BlobPath(const Path& data, const std::string& blob) { return data / (blob + ".bin"); }

std::optional<std::vector<std::string>> ReadElements(const Storage& storage, const Path& data) {
  if (storage.fill.kind == Fill::Kind::kLiteral) return storage.fill.elements;
  const Dtype& dtype = FindDtype(storage.dtype);
  if (storage.fill.blob.empty() || dtype.kind == Dtype::Kind::kOpaque) return std::nullopt;
  const auto bytes =
      ReadFile(BlobPath(data, storage.fill.blob), std::min(storage.size, kMaxReadElements) * dtype.bytes);
  if (!bytes.ok()) return std::nullopt;
  std::vector<std::string> elements;
  for (size_t at = 0; at + dtype.bytes <= bytes->size(); at += dtype.bytes) {
    elements.push_back(DecodeElement(dtype, bytes->data() + at));
  }
  return elements;
}

Fill ConstantFill(const std::string& element) { return {.kind = Fill::Kind::kConstant, .elements = {element}}; }

Fill SeededLike(const std::string& dtype, const std::vector<std::string>& elements) {
  std::vector<double> finite;
  for (const std::string& element : elements) {
    if (const double value = ElementValue(element); std::isfinite(value)) finite.push_back(value);
  }
  if (finite.empty()) return ConstantFill(elements.empty() ? "0" : elements[0]);
  const auto [low, high] = std::minmax_element(finite.begin(), finite.end());
  const Dtype& type = FindDtype(dtype);
  if (*low == *high && type.kind != Dtype::Kind::kComplex) {
    return ConstantFill(type.inexact() ? FloatText(*low) : elements[0]);
  }
  if (!type.inexact()) {
    constexpr double kLargestExact = 0x1p52;
    return {
        .kind = Fill::Kind::kUniform, .low = std::max(*low, -kLargestExact), .high = std::min(*high, kLargestExact)};
  }
  if (*low >= 0 && type.kind == Dtype::Kind::kFloat) {
    return {.kind = Fill::Kind::kUniform, .low = OneDigit(*low), .high = OneDigit(std::max(*high, 2 * *low))};
  }
  // The median magnitude, unlike the mean, ignores the huge negative numbers of an attention mask.
  for (double& value : finite) value = std::abs(value);
  const auto median = finite.begin() + std::ssize(finite) / 2;
  std::nth_element(finite.begin(), median, finite.end());
  constexpr double kDeviationsAMedian = 1.5;
  return {.kind = Fill::Kind::kNormal, .high = *median > 0 ? OneDigit(kDeviationsAMedian * *median) : 1};
}

Runs RunsOf(const std::vector<std::string>& elements) {
  Runs runs;
  for (const std::string& element : elements) {
    if (runs.elements.empty() || runs.elements.back() != element) {
      runs.elements.push_back(element);
      runs.lengths.push_back(0);
    }
    ++runs.lengths.back();
  }
  return runs;
}

void SeedSampledStorages(Case& subject, const Path& data) {
  for (auto& [name, storage] : subject.storages) {
    if (storage.fill.kind != Fill::Kind::kSampled) continue;
    storage.fill = SeededLike(storage.dtype, ReadElements(storage, data).value_or(std::vector<std::string>()));
  }
}

void InlineSmallStorages(Case& subject, const Path& data) {
  for (const auto& [name, views] : InputViews(subject)) {
    Storage& storage = subject.storages.at(name);
    if (storage.fill.kind != Fill::Kind::kRecorded || storage.size > kMaxReadElements) continue;
    std::optional<std::vector<std::string>> elements = ReadElements(storage, data);
    if (!elements || std::ssize(*elements) != storage.size) continue;
    if (storage.size <= kMaxLiteralElements || 2 * std::ssize(RunsOf(*elements).lengths) <= kMaxLiteralElements) {
      storage.fill = {.kind = Fill::Kind::kLiteral, .elements = *std::move(elements)};
    }
  }
}

}  // namespace matchstick
