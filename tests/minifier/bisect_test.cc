#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "minifier/bisect/phases.h"
#include "minifier/bisect/versions.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// A compiler that uses each of its gates twice, and whose verdict is a function of the uses that are on.
class ToyCompiler {
 public:
  using IsOn = std::function<bool(const std::string&)>;

  ToyCompiler(std::vector<std::string> gates, std::function<Verdict(const IsOn&)> verdict)
      : gates_(std::move(gates)), verdict_(std::move(verdict)) {
    for (int i = 0; i < 40; ++i) gates_.push_back(absl::StrCat(i % 2 == 0 ? "pass:idle_" : "lowering:idle_", i));
  }

  Blame Bisect(int jobs = 1) {
    const Experiment experiment = [this](const Switches& switches) { return Compile(switches); };
    return FindCulprits(experiment, Compile({}), jobs).value();
  }

  std::map<std::string, std::string> fed_by;  // A gate has no use once the gate that feeds it is off.
  std::map<std::string, std::string> inside;
  std::map<std::string, std::string> forestalled_by;  // A gate has no use while this one is on.
  std::atomic<int> trials = 0;

 private:
  Trial Compile(const Switches& switches) {
    ++trials;
    Trial trial;
    Names on;
    for (const std::string& gate : gates_) {
      if (switches.off.contains(gate) || (fed_by.contains(gate) && !on.contains(fed_by.at(gate)))) continue;
      if (forestalled_by.contains(gate) && on.contains(forestalled_by.at(gate))) continue;
      for (const char* use : {"first", "second"}) {
        if (switches.narrowed.contains(gate) && !switches.narrowed.at(gate).contains(use)) continue;
        on.insert({gate, gate + "@" + use});
        trial.gates.push_back({.gate = gate, .use = use, .what = use, .remedy = "without " + gate});
        if (inside.contains(gate)) trial.gates.back().inside = {inside.at(gate)};
      }
    }
    trial.verdict = verdict_([&](const std::string& name) { return on.contains(name); });
    return trial;
  }

  std::vector<std::string> gates_;
  const std::function<Verdict(const IsOn&)> verdict_;
};

Verdict FailsIf(bool fails) { return fails ? Verdict::kSame : Verdict::kPasses; }

std::vector<std::string> Blamed(const Blame& blame) {
  std::vector<std::string> names;
  for (const Culprit& culprit : blame.culprits) {
    EXPECT_TRUE(culprit.confirmed);
    names.push_back(absl::StrCat(culprit.cause, " ", culprit.name));
  }
  return names;
}

TEST(Culprits, OneIsNarrowedToItsUseInFewTrials) {
  ToyCompiler compiler({"rule:a", "rule:b"}, [](auto& on) { return FailsIf(on("rule:b@second")); });
  const Blame blame = compiler.Bisect();
  ASSERT_THAT(Blamed(blame), ElementsAre("0 rule:b"));
  EXPECT_EQ(blame.culprits[0].application, "second");
  EXPECT_THAT(blame.remedies, ElementsAre(Remedy{"without rule:b"}));
  EXPECT_LT(compiler.trials, 12);
}

TEST(Culprits, APairIsToldFromIndependentCauses) {
  const Blame pair =
      ToyCompiler({"pass:a", "pass:b"}, [](auto& on) { return FailsIf(on("pass:a") && on("pass:b")); }).Bisect();
  EXPECT_THAT(Blamed(pair), ElementsAre("0 pass:a", "0 pass:b"));
  EXPECT_THAT(pair.remedies, ElementsAre(Remedy{"without pass:a"}, Remedy{"without pass:b"}));

  const Blame either = ToyCompiler({"pass:a", "pass:b", "rule:c", "lowering:add"}, [](auto& on) {
                         return FailsIf(on("lowering:add") && ((on("pass:a") && on("pass:b")) || on("rule:c")));
                       }).Bisect();
  EXPECT_THAT(Blamed(either), ElementsAre("0 pass:a", "0 pass:b", "1 rule:c"));
  EXPECT_EQ(either.remedies.at(0).code, "without pass:a\nwithout rule:c");
  EXPECT_THAT(either.also_needed, ElementsAre("lowering:add"));
}

TEST(Culprits, ARuleThatStepsInForAnotherIsFound) {
  const std::string flag = "config:inductor.rules=True";
  ToyCompiler compiler({flag, "rule:a", "rule:b"}, [](auto& on) { return FailsIf(on("rule:a") || on("rule:b")); });
  compiler.fed_by = {{"rule:a", flag}, {"rule:b", flag}};
  compiler.forestalled_by = {{"rule:b", "rule:a"}};
  EXPECT_THAT(Blamed(compiler.Bisect()), ElementsAre("0 rule:a", "1 rule:b"));
}

TEST(Culprits, WhatOnlyLeadsUpToTheCauseIsRankedBelowIt) {
  ToyCompiler compiler(
      {"config:inductor.folding=True", "decomposition:softmax", "pass:outer", "pass:inner", "lowering:exp"},
      [](auto& on) { return FailsIf(on("pass:inner") && on("decomposition:softmax") && on("lowering:exp")); });
  compiler.fed_by = {{"pass:outer", "config:inductor.folding=True"}, {"pass:inner", "pass:outer"}};
  compiler.inside = {{"pass:inner", "pass:outer"}};
  const Blame blame = compiler.Bisect();
  EXPECT_THAT(Blamed(blame), ElementsAre("0 pass:inner"));
  EXPECT_THAT(blame.also_needed, UnorderedElementsAre("pass:outer"));

  ToyCompiler lowered({"decomposition:mean", "lowering:sum"}, [](auto& on) { return FailsIf(on("lowering:sum")); });
  lowered.fed_by = {{"lowering:sum", "decomposition:mean"}};
  EXPECT_THAT(Blamed(lowered.Bisect()), ElementsAre("0 lowering:sum"));
}

TEST(Culprits, AGateThatTheCompilerCannotDoWithoutIsNoCure) {
  ToyCompiler compiler({"pass:vital", "pass:bad"},
                       [](auto& on) { return on("pass:vital") ? FailsIf(on("pass:bad")) : Verdict::kOther; });
  EXPECT_THAT(Blamed(compiler.Bisect()), ElementsAre("0 pass:bad"));
  const Blame none = ToyCompiler({"pass:vital"}, [](auto& on) {
                       return on("pass:vital") ? Verdict::kSame : Verdict::kOther;
                     }).Bisect();
  EXPECT_THAT(none.culprits, IsEmpty());
  EXPECT_THAT(none.remedies, IsEmpty());
  EXPECT_EQ(none.gates, 41);
}

TEST(Culprits, AnyThreeAreFoundWithAnyNumberOfJobs) {
  std::mt19937 random(7);
  for (int round = 0; round < 20; ++round) {
    Names planted;
    while (planted.size() < 1U + round % 3) planted.insert(absl::StrCat("pass:idle_", random() % 20 * 2));
    ToyCompiler compiler({}, [&](auto& on) { return FailsIf(std::all_of(planted.begin(), planted.end(), on)); });
    Names found;
    for (const Culprit& culprit : compiler.Bisect(1 + round % 4).culprits) found.insert(culprit.name);
    EXPECT_EQ(found, planted);
  }
}

TEST(Culprits, ACuredPassSparesTheLowerings) {
  std::vector<std::string> gates = {"pass:bad"};
  for (int i = 0; i < 20; ++i) gates.push_back(absl::StrCat("lowering:op_", i));
  ToyCompiler compiler(gates, [&](auto& on) { return FailsIf(std::all_of(gates.begin(), gates.end(), on)); });
  EXPECT_THAT(Blamed(compiler.Bisect()), ElementsAre("0 pass:bad"));
  EXPECT_LT(compiler.trials, 16);
}

TEST(Versions, AreOrderedAsReleasesAre) {
  const std::vector<std::string> ordered = {"2.9.1+cpu", "2.10.0.dev20251001", "2.10.0a0+git12", "2.10.0rc1", "2.10",
                                            "2.10.1"};
  for (size_t i = 0; i < ordered.size(); ++i) {
    for (size_t j = 0; j < ordered.size(); ++j) EXPECT_EQ(IsOlder(ordered[i], ordered[j]), i < j) << i << " " << j;
  }
}

// A letter a version, from 2.0: p passes, f fails, and x fails in another way.
std::string AcrossVersions(const std::string& letters, Findings& findings) {
  std::vector<Version> versions;
  for (size_t i = letters.size(); i-- > 0;) versions.push_back({absl::StrCat("2.", i)});
  const auto try_on = [&](const Version& version) {
    const char letter = letters[std::stoul(version.number.substr(2))];
    return NamedVerdict{version.number, letter == 'p'   ? Verdict::kPasses
                                        : letter == 'f' ? Verdict::kSame
                                                        : Verdict::kOther};
  };
  return BisectVersions(versions, try_on, findings).value();
}

TEST(Versions, TheBoundaryIsFoundPastThoseThatGiveNoAnswer) {
  Findings findings;
  AcrossVersions("xppppxxffffffffffx", findings);
  EXPECT_EQ(findings.last_good, "2.4");
  EXPECT_EQ(findings.first_bad, "2.7");
  EXPECT_LT(findings.versions.size(), 12);
  Findings other;
  EXPECT_EQ(AcrossVersions("ffp", other), "it fails on 2.1 and is fixed in 2.2");
  EXPECT_EQ(AcrossVersions("fff", other), "it fails on 2.0 and on 2.2");
  EXPECT_EQ(AcrossVersions("xx", other), "no version passes or fails as recorded");
  EXPECT_EQ(other.first_bad, "");
}

}  // namespace
}  // namespace matchstick
