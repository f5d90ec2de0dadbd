#include "minifier/case/values.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace matchstick {
namespace {

template <typename Number>
Number Load(const char* bytes, size_t size = sizeof(Number)) {
  Number number{};
  std::memcpy(&number, bytes, size);
  return number;
}

std::string ShortestText(auto value) { return std::isnan(value) ? "nan" : RealText(value); }

// Formats of one or two bytes. Those named "fn" have no infinity, and "fnuz" ones spend negative zero on NaN.
float DecodeNarrowFloat(const Dtype& dtype, uint32_t bits) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const uint32_t sign_bit = 1U << (8 * dtype.bytes - 1);
  const uint32_t magnitude = bits & (sign_bit - 1);
  const uint32_t one = 1U << dtype.mantissa_bits;
  const float sign = (bits & sign_bit) != 0 ? -1 : 1;
  const std::string name(dtype.name);
  if (absl::EndsWith(name, "fnuz")) {
    if (bits == sign_bit) return kNan;
  } else if (absl::EndsWith(name, "fn")) {
    if (magnitude == sign_bit - 1) return kNan;
  } else if (magnitude >= sign_bit - one) {
    return magnitude == sign_bit - one ? sign * std::numeric_limits<float>::infinity() : kNan;
  }
  const int exponent = static_cast<int>(magnitude >> dtype.mantissa_bits);
  const auto significand = static_cast<float>(exponent == 0 ? magnitude : one + magnitude % one);
  return sign * std::ldexp(significand, std::max(exponent, 1) - dtype.exponent_bias - dtype.mantissa_bits);
}

}  // namespace

std::string DecodeElement(const Dtype& dtype, const char* bytes) {
  if (dtype.kind == Dtype::Kind::kComplex) {
    const Dtype& part = FindDtype(dtype.bytes == 8 ? "float32" : "float64");
    const std::string imaginary = DecodeElement(part, bytes + part.bytes);
    return absl::StrCat(DecodeElement(part, bytes), imaginary[0] == '-' ? "" : "+", imaginary, "j");
  }
  const auto bits = Load<uint64_t>(bytes, dtype.bytes);
  const int unused = 64 - 8 * dtype.bytes;
  if (dtype.kind == Dtype::Kind::kBool) return bits != 0 ? "True" : "False";
  if (dtype.kind == Dtype::Kind::kSigned) return absl::StrCat(static_cast<int64_t>(bits << unused) >> unused);
  if (dtype.kind != Dtype::Kind::kFloat) return absl::StrCat(bits);
  if (dtype.bytes == 8) return ShortestText(Load<double>(bytes));
  return ShortestText(dtype.bytes == 4 ? Load<float>(bytes) : DecodeNarrowFloat(dtype, bits));
}

double ElementValue(const std::string& element) {
  return element == "True" ? 1 : std::strtod(element.c_str(), nullptr);
}

std::string FloatText(double value) { return ShortestText(value); }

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
  const auto one_digit = [](double value) { return ElementValue(absl::StrFormat("%.1g", value)); };
  if (*low >= 0 && type.kind == Dtype::Kind::kFloat) {
    return {.kind = Fill::Kind::kUniform, .low = one_digit(*low), .high = one_digit(std::max(*high, 2 * *low))};
  }
  // The median magnitude, unlike the mean, ignores the huge negative numbers of an attention mask.
  for (double& value : finite) value = std::abs(value);
  const auto median = finite.begin() + std::ssize(finite) / 2;
  std::nth_element(finite.begin(), median, finite.end());
  constexpr double kDeviationsAMedian = 1.5;
  return {.kind = Fill::Kind::kNormal, .high = *median > 0 ? one_digit(kDeviationsAMedian * *median) : 1};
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
