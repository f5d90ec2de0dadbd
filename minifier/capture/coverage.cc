#include "minifier/capture/coverage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "support/text.h"

namespace matchstick {
namespace {

void AddNew(const std::vector<std::string>& some, std::vector<std::string>& all) {
  for (const std::string& text : some) {
    if (std::ranges::count(all, text) == 0) all.push_back(text);
  }
}

std::string Share(int64_t some, int64_t all, const std::string& noun) {
  return absl::StrCat(some, " of ", Count(all, noun));
}

std::string Comparisons(const Coverage& coverage, const Asked& asked) {
  std::string text = absl::StrCat("Compared with eager: ", Share(coverage.graphs_compared, coverage.graphs, "graph"),
                                  ", ", Share(coverage.calls_compared, coverage.calls, "call"), " (",
                                  coverage.whole_calls, " against the Python itself)");
  if (coverage.backwards > 0)
    absl::StrAppend(&text, ", and the gradients of ",
                    Share(coverage.backwards_compared, coverage.backwards, "backward"));
  if (coverage.graphs_compared + coverage.whole_calls > 0)
    text += coverage.rounding ? ". Those results differ only by rounding" : ". Those results agree";
  if (asked.sparse && coverage.calls_compared < coverage.calls)
    text += ". --check-from and --check-every left the other steps out";
  return text + ".";
}

std::string NonFinite(const Coverage& coverage, const Asked& asked) {
  if (coverage.non_finite == 0)
    return absl::StrCat("No graph made a NaN or an infinity in ", Count(coverage.calls, "call"), ".");
  return absl::StrCat("A graph first gave a NaN or an infinity in step ", coverage.first_non_finite, ". ",
                      Share(coverage.examined, coverage.non_finite, "such case"),
                      coverage.graphs_compared < coverage.graphs_due
                          ? " were examined, and not all of those could be compared."
                          : " were examined, and in those eager gave the same on the same inputs.",
                      asked.accuracy ? ""
                                     : absl::StrCat(" To check the steps that led there, add --accuracy --check-from ",
                                                    std::max<int64_t>(coverage.first_non_finite - 10, 0), "."));
}

}  // namespace

MATCHSTICK_DEFINE_JSON(Gap, what, why, option, count)
MATCHSTICK_DEFINE_JSON(Coverage, graphs, graphs_due, graphs_compared, calls, calls_compared, whole_calls, backwards,
                       backwards_compared, non_finite, examined, first_non_finite, rounding, gaps, caveats)

void AddCoverage(const Coverage& one, Coverage& all) {
  for (const auto count : {&Coverage::graphs, &Coverage::graphs_due, &Coverage::graphs_compared, &Coverage::calls,
                           &Coverage::calls_compared, &Coverage::whole_calls, &Coverage::backwards,
                           &Coverage::backwards_compared, &Coverage::non_finite, &Coverage::examined}) {
    all.*count += one.*count;
  }
  if (all.first_non_finite < 0 || (one.first_non_finite >= 0 && one.first_non_finite < all.first_non_finite))
    all.first_non_finite = one.first_non_finite;
  if (all.simulated_read.empty()) all.simulated_read = one.simulated_read;
  all.rounding |= one.rounding;
  for (const Gap& gap : one.gaps) {
    const auto same = std::ranges::find_if(
        all.gaps, [&](const Gap& other) { return other.what == gap.what && other.why == gap.why; });
    (same == all.gaps.end() ? all.gaps.emplace_back(Gap{gap.what, gap.why, gap.option}) : *same).count += gap.count;
  }
  AddNew(one.caveats, all.caveats);
  AddNew(one.caught, all.caught);
}

bool FallsShort(const Coverage& coverage, const Asked& asked) {
  const bool nothing = asked.accuracy && coverage.graphs > 0 && coverage.graphs_compared == 0;
  return nothing || coverage.graphs_compared < coverage.graphs_due;
}

std::string DescribeCoverage(const Coverage& coverage, const Asked& asked) {
  constexpr size_t kWidth = 300;
  std::string text;
  const auto add = [&](const std::string& line) { absl::StrAppend(&text, "\n  ", line); };
  if (asked.accuracy) add(Comparisons(coverage, asked));
  if (asked.non_finite) add(NonFinite(coverage, asked));
  if (asked.simulated) add("The GPU was simulated, so no kernel ran. Only compiling was tried.");
  if (!asked.accuracy && !asked.simulated)
    add(absl::StrCat(asked.non_finite ? "No other result" : "No result",
                     " was compared with eager in this run. --accuracy would do that."));
  for (const Gap& gap : coverage.gaps) {
    const bool helps = gap.option == "--rerun" ? asked.may_rerun && !asked.rerun : !gap.option.empty();
    add(absl::StrCat("Left out ", gap.count == 1 ? "once" : Count(gap.count, "time"), ": ", gap.what, ", because ",
                     OneLine(gap.why, kWidth), ".", helps ? " " + gap.option + " would cover it." : ""));
  }
  for (const std::string& caveat : coverage.caveats) add(absl::StrCat("Note: ", caveat, "."));
  for (const std::string& failure : coverage.caught) add(OneLine(failure, 2 * kWidth));
  return text;
}

}  // namespace matchstick
