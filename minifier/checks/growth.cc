#include "minifier/checks/growth.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr const char* kFirstCall = R"python(def seconds(fn):
    torch.compiler.reset()
    return timeit.timeit(lambda: run(fn), "gc.enable()", number=1))python";

constexpr const char* kSeries = R"python($warm_up(torch.ones(1))  # The first compile pays for the start.
figures = {$start"rounds": $rounds}
for rounds in $series:
    if rounds > 1:
        figures["limit"] = 2 * (figures[1] + seconds($eager)) + 3
        faulthandler.dump_traceback_later(timeout=figures["limit"], exit=True)
    figures[rounds] = seconds($compiled)
    print(f"with {rounds} rounds, the first call takes {figures[rounds]:.1f} s", flush=True)
    faulthandler.cancel_dump_traceback_later())python";

}  // namespace

std::optional<Growth> GrowthOf(const Failure& failure) {
  constexpr double kMargin = 1.5;  // For noise.
  const auto at = [&](int rounds) { return failure.measured(absl::StrCat(rounds)); };
  if (failure.measured("rounds") == 0 || at(1) == 0) return std::nullopt;
  Growth growth = {.seconds = failure.measured("limit")};
  int last = 1;
  double least = at(1);
  double most = at(1);
  for (; last < kMaxNodes && at(2 * last) > 0; last *= 2) {
    absl::StrAppend(&growth.text, SecondsText(at(last)), " with ", last, ", ");
    least = std::min(least, at(2 * last));
    most = std::max(most, at(2 * last));
  }
  growth.rounds = std::max(last + 1, std::min(2 * last, static_cast<int>(failure.measured("rounds"))));
  growth.per_round = (growth.seconds - at(1)) / (growth.rounds - 1);
  // What the rounds so far have added, they would add twice over. With one, it may be all that the compile took.
  growth.superlinear = growth.seconds > kMargin * (last > 1 ? most + 2 * (most - least) : 2 * most);
  growth.text = absl::StrCat("the compile takes ", growth.text, SecondsText(at(last)), " with ", last, ", and over ",
                             SecondsText(growth.seconds), " with ", growth.rounds, " rounds of the loop. ",
                             growth.superlinear ? "That grows faster than the graph"
                                                : "Each round adds at least " + SecondsText(growth.per_round));
  return growth;
}

bool Explains(const Failure& found, const Failure& reference) {
  // The replay's machine may be idler than the program's, and its figure is only a lower bound.
  constexpr double kLeastShare = 0.1;
  const std::optional<Growth> growth = GrowthOf(found);
  if (!growth) return false;
  if (const std::optional<Growth> first = GrowthOf(reference)) return growth->rounds <= first->rounds;
  return growth->per_round * found.measured("rounds") >= kLeastShare * reference.measured(kWaited);
}

void EmitGrowth(const Case& subject, const std::string& start, Harness& harness) {
  std::vector<int> series;
  for (int rounds = 1; rounds < subject.loop.rounds; rounds *= 2) series.push_back(rounds);
  series.push_back(subject.loop.rounds);
  harness.imports.emplace_back("import timeit");
  harness.function = kFirstCall;
  harness.compare = [=, rounds = absl::StrCat(subject.loop.rounds)](const std::string& eager,
                                                                    const std::string& compiled) {
    const std::string text =
        absl::StrReplaceAll(kSeries, {{"$start", start},
                                      {"$warm_up", absl::StrReplaceAll(compiled, {{"(" + eager, "(lambda x: x + 1"}})},
                                      {"$rounds", rounds},
                                      {"$series", TupleText(series)},
                                      {"$eager", eager},
                                      {"$compiled", compiled}});
    return Lines(absl::StrSplit(text, '\n'));
  };
}

void GrowthPolicy(const Case& subject, TrialPolicy& policy) {
  if (subject.loop.rounds > 0) policy.measures = policy.coarse = true;
}

}  // namespace matchstick
