#include "minifier/bisect/workaround.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "minifier/checks/check.h"
#include "minifier/search/search.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr int kMostChecksOfTheWholeCase = 4;
// Looking for a cheaper one than this is not worth a compile of the whole case.
constexpr double kNegligibleCost = 0.05;
// Two compiles of one graph differ by this much.
constexpr double kTimingNoise = 0.03;

struct Cure {
  Workaround workaround;
  double ratio = 0;  // Of its step to the yardstick's, or 0 if that was not measured.
};

std::string CostText(const Measurements& measured, bool runs) {
  const double ratio = NumberIn(measured, "step_ratio");
  const double seconds = NumberIn(measured, "yardstick_seconds");
  if (ratio == 0) return kCostUnknown;
  return absl::StrCat("With it, a step of that graph takes ", std::round(100 * std::abs(ratio - 1)), "% ",
                      ratio < 1 ? "less" : "more", " time: ", SecondsText(seconds * ratio), " against ",
                      SecondsText(seconds), runs ? " as it is now." : " without the failing ops.");
}

class Chooser {
 public:
  Chooser(const Testbed& testbed, Findings& findings) : testbed_(testbed), findings_(findings) {}

  absl::Status Run(std::vector<Proposal> proposals) {
    for (Proposal& proposal : proposals) {
      // A last resort would cure another bug as well, and at a higher price than that one's own workaround.
      const bool spared =
          proposal.last_resort ? has_another_bug_ && findings_.workaround : checks_ >= kMostChecksOfTheWholeCase;
      if (Settled() || spared) {
        untried_.push_back(proposal.workaround);
      } else {
        RETURN_IF_ERROR(Try(proposal));
      }
      Publish();
    }
    return absl::OkStatus();
  }

 private:
  bool Settled() const {
    if (!testbed_.whole || !whole_fails_) return !of_the_repro_.empty();
    return !cures_.empty() && cures_[0].ratio <= 1 + kNegligibleCost;
  }

  void Publish() {
    std::vector<Workaround> all;
    all.reserve(cures_.size());
    for (const Cure& cure : cures_) all.push_back(cure.workaround);
    all.insert(all.end(), of_the_repro_.begin(), of_the_repro_.end());
    if (!all.empty()) findings_.workaround = all[0];
    findings_.alternatives.assign(all.begin() + static_cast<int>(!all.empty()), all.end());
    findings_.alternatives.insert(findings_.alternatives.end(), untried_.begin(), untried_.end());
  }

  absl::StatusOr<Trial> TryOn(const Case& subject, const Proposal& proposal, const std::string& yardstick = "") const {
    const bool edited = proposal.edit && !subject.source_level;
    Switches switches = proposal.switches;
    if (edited) switches.uncompiled.clear();
    switches.yardstick = yardstick;
    return testbed_.on(ScriptOf(edited ? proposal.edit(subject) : subject))(switches);
  }

  absl::Status Try(Proposal& proposal) {
    const bool graph = testbed_.whole && !testbed_.whole->source_level;
    const bool on_repro = !proposal.needs_whole || !graph;
    if (on_repro) {
      const bool edited = proposal.edit && !proposal.needs_whole;
      if (edited && !testbed_.reduced) return absl::OkStatus();
      ASSIGN_OR_RETURN(const Trial trial,
                       edited ? TryOn(*testbed_.reduced, proposal) : testbed_.on(testbed_.repro)(proposal.switches));
      if (trial.verdict != Verdict::kPasses) return absl::OkStatus();
      proposal.workaround.checked = "the repro";
      ASSIGN_OR_RETURN(proposal.workaround.gain, GainOf(trial));
    }
    ASSIGN_OR_RETURN(const bool cures,
                     testbed_.whole&& whole_fails_ ? CuresWholeCase(*testbed_.whole, proposal) : false);
    if (!cures) (on_repro ? of_the_repro_ : untried_).push_back(proposal.workaround);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> GainOf(const Trial& cured) const {
    if (!testbed_.figures) return "";
    ASSIGN_OR_RETURN(const Trial failing, testbed_.on(testbed_.repro)({}));
    return absl::StrCat("With it, ", testbed_.figures(cured.measurements), ". Without it, ",
                        testbed_.figures(failing.measurements), ".");
  }

  absl::StatusOr<std::string> Rest() {
    if (!rest_) {
      ASSIGN_OR_RETURN(rest_, testbed_.rest());
    }
    return rest_.value_or("");
  }

  // Whether the whole case fails in that way without the repro's ops too. No workaround for those can then cure it.
  absl::StatusOr<bool> IsAnotherBug(const Failure& failure) {
    ASSIGN_OR_RETURN(const std::string rest, Rest());
    if (rest.empty()) return false;
    ASSIGN_OR_RETURN(const Trial trial, testbed_.on(rest)({}));
    const bool fails = trial.verdict == Verdict::kSame || trial.verdict == Verdict::kOther;
    has_another_bug_ |= fails;
    return fails && Resembles(trial.failure, failure);
  }

  absl::StatusOr<bool> CuresWholeCase(const Case& whole, Proposal& proposal) {
    ++checks_;
    ASSIGN_OR_RETURN(const std::string yardstick, !timed_ ? "" : testbed_.runs ? ScriptOf(whole) : Rest());
    // Passing means something only if the whole case fails without it.
    std::array<Trial, 2> trials;
    RETURN_IF_ERROR(RunInOrder(2, testbed_.jobs, [&](size_t index) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(trials.at(index), index == 0 ? TryOn(whole, proposal, yardstick) : TryOn(whole, {}));
      return false;
    }));
    whole_fails_ = trials[1].verdict == Verdict::kSame;
    if (!whole_fails_) return false;
    Trial& trial = trials[0];
    ASSIGN_OR_RETURN(const bool hidden, trial.verdict == Verdict::kPasses ? false : IsAnotherBug(trial.failure));
    if (trial.verdict != Verdict::kPasses && trial.verdict != Verdict::kSame && !yardstick.empty()) {
      ASSIGN_OR_RETURN(trial, TryOn(whole, proposal));
      timed_ = trial.verdict != Verdict::kPasses;  // Otherwise it was the yardstick that failed.
    }
    if (trial.verdict != Verdict::kPasses && !(hidden && trial.verdict == Verdict::kOther)) return false;
    proposal.workaround.checked =
        trial.verdict == Verdict::kPasses ? "the unreduced case" : "the unreduced case, up to its next failure";
    if (!testbed_.figures) proposal.workaround.cost = CostText(trial.measurements, testbed_.runs);
    const Cure cure = {proposal.workaround, NumberIn(trial.measurements, "step_ratio")};
    // A wider one must be clearly cheaper.
    const auto dearer = [&](const Cure& other) { return cure.ratio > 0 && cure.ratio + kTimingNoise < other.ratio; };
    cures_.insert(std::ranges::find_if(cures_, dearer), cure);
    if (cure.ratio == 0) cures_[0].ratio = 0;  // No further one could be compared with it.
    return true;
  }

  const Testbed& testbed_;
  Findings& findings_;
  std::optional<std::string> rest_;
  bool timed_ = testbed_.timed;
  bool has_another_bug_ = false;
  int checks_ = 0;
  bool whole_fails_ = true;
  std::vector<Cure> cures_;  // Of the whole case, the best first.
  std::vector<Workaround> of_the_repro_;
  std::vector<Workaround> untried_;
};

}  // namespace

absl::Status ChooseWorkaround(std::vector<Proposal> proposals, const Testbed& testbed, Findings& findings) {
  return Chooser(testbed, findings).Run(std::move(proposals));
}

}  // namespace matchstick
