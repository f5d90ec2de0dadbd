// Moves the inputs' values towards the plainest that keep the failure: zeros, ones, seeded values, one special element
// among those, or a few round numbers.
#include "minifier/case/values.h"

#include <cmath>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

using Elements = std::vector<std::string>;
using FillKind = Fill::Kind;

constexpr size_t kMostSpots = 4;

// An edit must lower this, so that simplifying comes to an end.
auto Complexity(const Fill& fill) {
  const bool constant = fill.kind == FillKind::kConstant;
  const bool plain_constant = constant && (ElementValue(fill.elements[0]) == 0 || ElementValue(fill.elements[0]) == 1);
  size_t length = 0;
  for (const std::string& element : fill.elements) length += ElementValue(element) == 0 ? 0 : element.size();
  if (plain_constant && length > 0) length = 1;
  return std::tuple(fill.kind >= FillKind::kLiteral ? static_cast<int>(fill.kind) : 0, fill.spots.size(), fill.kind,
                    constant && !plain_constant, fill.high != 1 || fill.low != 0, length);
}

Edit Refill(const std::string& name, int64_t size, const Fill& fill) {
  return Change([=](Case& subject) {
    const auto storage = subject.storages.find(name);
    if (storage == subject.storages.end() || storage->second.size != size) return false;
    return Complexity(fill) < Complexity(std::exchange(storage->second.fill, fill));
  });
}

Fill Standard(const Storage& storage, const Elements& elements) {
  return FindDtype(storage.dtype).inexact() ? Fill{.kind = FillKind::kNormal} : SeededLike(storage.dtype, elements);
}

// The elements that a bug is likeliest to depend on: one that is not finite, a zero, and the extremes.
std::vector<int64_t> SpecialPositions(const Elements& elements) {
  std::vector<double> values;
  for (const std::string& element : elements) values.push_back(ElementValue(element));
  const auto first = [&](auto predicate) { return std::find_if(values.begin(), values.end(), predicate); };
  const auto by_magnitude = [](double left, double right) { return std::abs(left) < std::abs(right); };
  std::vector<int64_t> positions;
  for (const auto found :
       {first([](double value) { return std::isnan(value); }), first([](double value) { return std::isinf(value); }),
        first([](double value) { return value == 0; }), std::max_element(values.begin(), values.end(), by_magnitude)}) {
    const int64_t position = found - values.begin();
    if (found != values.end() && std::count(positions.begin(), positions.end(), position) == 0)
      positions.push_back(position);
  }
  return positions;
}

Fill Rounded(Elements elements, int digits) {
  for (std::string& element : elements)
    element = FloatText(ElementValue(absl::StrFormat("%.*f", digits, ElementValue(element))));
  return {.kind = FillKind::kLiteral, .elements = std::move(elements)};
}

// The padding of a batch, or the background of a mask.
std::optional<std::string> Majority(Elements elements) {
  const auto median = elements.begin() + std::ssize(elements) / 2;
  std::ranges::nth_element(elements, median);
  if (2 * std::ranges::count(elements, *median) <= std::ssize(elements)) return std::nullopt;
  return *median;
}

// Simpler fills for a storage whose exact values are known.
std::vector<Fill> Approximations(const Storage& storage, const Elements& elements) {
  const Fill like = SeededLike(storage.dtype, elements);
  std::vector<Fill> fills = {Standard(storage, elements), like};
  if (elements.empty()) return fills;
  if (storage.size > kMaxLiteralElements) {
    if (const std::optional<std::string> majority = Majority(elements)) fills.push_back(ConstantFill(*majority));
  }
  const bool few = elements.size() <= kMostSpots;
  for (const int64_t position : few ? std::vector<int64_t>() : SpecialPositions(elements)) {
    for (Fill fill : {ConstantFill("0"), ConstantFill("1"), like}) {
      fill.spots[position] = elements[position];
      fills.push_back(std::move(fill));
    }
  }
  if (storage.size > kMaxLiteralElements || std::ssize(elements) != storage.size) return fills;
  if (FindDtype(storage.dtype).kind == Dtype::Kind::kFloat) {
    for (const int digits : {0, 1, 3}) fills.push_back(Rounded(elements, digits));
  }
  fills.push_back({.kind = FillKind::kLiteral, .elements = elements});
  return fills;
}

Edit Zeroing(const std::string& name, int64_t begin, int64_t end) {
  return Change([=](Case& subject) {
    const auto storage = subject.storages.find(name);
    if (storage == subject.storages.end() || storage->second.fill.kind != FillKind::kLiteral) return false;
    const Dtype& dtype = FindDtype(storage->second.dtype);
    Elements& elements = storage->second.fill.elements;
    for (int64_t i = begin; i < std::min(end, std::ssize(elements)); ++i) {
      elements[i] = dtype.inexact() ? "0.0" : dtype.integral() ? "0" : "False";
    }
    return true;
  });
}

// Replaces every recorded or literal input at once.
Edit RefillAll(const Path& data, Fill (*choose)(const Storage&, const Elements&)) {
  return Rewrite([data, choose](Case& subject) {
    for (auto& [name, storage] : subject.storages) {
      if (storage.fill.kind < FillKind::kLiteral) continue;
      if (const std::optional<Elements> elements = ReadElements(storage, data))
        storage.fill = choose(storage, *elements);
    }
  });
}

}  // namespace

Edits SeedValues(const Problem& problem) {
  Edits edits;
  // Most failures to compile do not look at values at all.
  if (problem.failure.compiling) {
    edits.push_back(RefillAll(problem.data, [](auto&, auto&) { return ConstantFill("0"); }));
  }
  edits.push_back(RefillAll(problem.data, Standard));
  edits.push_back(
      RefillAll(problem.data, [](auto& storage, auto& elements) { return SeededLike(storage.dtype, elements); }));
  for (const auto& [name, views] : InputViews(problem.best)) {
    const Storage& storage = problem.best.storages.at(name);
    if (storage.fill.kind != FillKind::kRecorded) continue;
    if (const std::optional<Elements> elements = ReadElements(storage, problem.data)) {
      for (const Fill& fill : Approximations(storage, *elements)) edits.push_back(Refill(name, storage.size, fill));
    }
  }
  return edits;
}

Edits SimplifyValues(const Problem& problem) {
  if (problem.policy.measures) return {};  // Zeros would make a reader doubt the measurement.
  constexpr int64_t kMostPartsToZero = 4;
  Edits edits;
  for (const auto& [name, views] : InputViews(problem.best)) {
    const Storage& storage = problem.best.storages.at(name);
    std::vector<Fill> fills = {ConstantFill("0"), ConstantFill("1")};
    if (FindDtype(storage.dtype).integral()) fills.push_back({.kind = FillKind::kCounting});
    if (!storage.fill.spots.empty()) {
      for (const char* element : {"0", "1"}) fills.emplace_back(ConstantFill(element)).spots = storage.fill.spots;
    }
    if (const std::optional<Elements> elements = ReadElements(storage, problem.data)) {
      for (Fill& fill : Approximations(storage, *elements)) fills.push_back(std::move(fill));
    }
    for (const Fill& fill : fills) edits.push_back(Refill(name, storage.size, fill));
    if (storage.fill.kind != FillKind::kLiteral) continue;
    const int64_t length = (storage.size + kMostPartsToZero - 1) / kMostPartsToZero;
    for (int64_t begin = 0; begin < storage.size; begin += length)
      edits.push_back(Zeroing(name, begin, begin + length));
  }
  return edits;
}

}  // namespace matchstick
