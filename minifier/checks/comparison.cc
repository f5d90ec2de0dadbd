#include "minifier/checks/comparison.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace matchstick {
namespace {

constexpr double kWorstSeverity = 1e6;
constexpr double kSeverityWorthALook = 10;
constexpr double kOwnSpreads = 4;
constexpr double kTypicalSpreads = 8;
constexpr int64_t kFlipsPerMiss = 16;

// The root mean square of all but the largest hundredth, so that a few huge values (a mask, a flipped branch) do not
// excuse every other element.
double Typical(std::span<const double> values) {
  std::vector<double> magnitudes;
  for (const double value : values) {
    if (std::abs(value) < 1e30) magnitudes.push_back(std::abs(value));
  }
  if (magnitudes.empty()) return 0;
  const auto kept = std::ssize(magnitudes) - std::ssize(magnitudes) / 100;
  std::nth_element(magnitudes.begin(), magnitudes.begin() + kept - 1, magnitudes.end());
  double squares = 0;
  for (const double magnitude : std::span(magnitudes).first(kept)) squares += magnitude * magnitude;
  return std::sqrt(squares / static_cast<double>(kept));
}

int64_t FirstSharer(std::span<const int64_t> storages, int64_t result) {
  return storages[result] == 0 ? result : std::ranges::find(storages, storages[result]) - storages.begin();
}

// The dimensions of more than one element, the outermost first, and whether they leave no gaps.
std::pair<std::vector<size_t>, bool> LayoutOf(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  std::vector<size_t> order;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1) order.push_back(dim);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t dim) { return strides[dim]; });
  int64_t extent = 1;
  bool dense = true;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    dense &= strides[*dim] == extent;
    extent *= sizes[*dim];
  }
  return {order, dense};
}

}  // namespace

// PyTorch's own checks accept 1e-3 in float32. Narrower formats get a few units in the last place.
double RelativeTolerance(double epsilon) {
  constexpr double kFloat64 = 1e-6;
  constexpr double kFloat32 = 1e-3;
  constexpr double kUnits = 4;
  return epsilon < 1e-10 ? kFloat64 : std::max(kFloat32, kUnits * epsilon);
}

// What eager leaves with gaps or overlaps promises its caller nothing.
bool SameLayout(std::span<const int64_t> sizes, std::span<const int64_t> compiled, std::span<const int64_t> eager) {
  const auto theirs = LayoutOf(sizes, eager);
  return std::ranges::count(sizes, 0) > 0 || !theirs.second || LayoutOf(sizes, compiled) == theirs;
}

bool IsMinorAspect(std::string_view name) { return name == "types" || name == "strides" || name == "random"; }

Comparison Compare(std::span<const double> compiled, std::span<const double> eager, std::span<const double> spread,
                   double epsilon) {
  const double tolerance = RelativeTolerance(epsilon);
  const double floor = epsilon == 0 ? 0 : tolerance * Typical(eager) + kTypicalSpreads * Typical(spread);
  Comparison comparison;
  for (size_t i = 0; i < eager.size(); ++i) {
    if (compiled[i] == eager[i] || (std::isnan(compiled[i]) && std::isnan(eager[i]))) continue;
    ++comparison.different;
    if (epsilon == 0 ? spread[i] > 0 : std::isinf(spread[i])) continue;
    const double error = std::abs(compiled[i] - eager[i]);
    const double allowance = floor + tolerance * std::abs(eager[i]) + kOwnSpreads * spread[i];
    const bool measurable = epsilon != 0 && std::isfinite(error) && allowance > 0;
    const double severity = measurable ? std::min(error / allowance, kWorstSeverity) : kWorstSeverity;
    comparison.wrong += static_cast<int64_t>(severity > 1);
    if (severity > comparison.severity) {
      comparison.severity = severity;
      comparison.worst = static_cast<int64_t>(i);
    }
  }
  // Where rounding flips many elements, the few runs that gave the spread will have missed some.
  if (epsilon == 0 && comparison.wrong * kFlipsPerMiss < comparison.different) {
    return {.different = comparison.different};
  }
  comparison.gross = comparison.severity > kSeverityWorthALook;
  return comparison;
}

Comparison CompareTypes(const ResultType& compiled, const ResultType& eager) {
  if (compiled.dtype == eager.dtype && std::ranges::equal(compiled.sizes, eager.sizes)) return {};
  return {.different = 1, .wrong = 1, .severity = kWorstSeverity, .gross = true};
}

AliasingDifference CompareAliasing(std::span<const int64_t> compiled, std::span<const int64_t> eager) {
  for (int64_t result = 0; result < std::ssize(eager); ++result) {
    const int64_t ours = FirstSharer(compiled, result);
    const int64_t theirs = FirstSharer(eager, result);
    if (ours != theirs) return {.result = result, .other = ours == result ? theirs : ours, .severity = kWorstSeverity};
  }
  return {};
}

}  // namespace matchstick
