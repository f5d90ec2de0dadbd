#include "minifier/corpus/corpus.h"

#include "absl/strings/str_cat.h"
#include "minifier/corpus/replay.h"
#include "minifier/report/report.h"
#include "minifier/triage/adding.h"
#include "tests/cases.h"
#include "tests/logs.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class TeamsCorpus : public FolderTest {
 protected:
  absl::StatusOr<std::vector<Addition>> Add(const std::string& log, const std::string& name = "") {
    EXPECT_TRUE(WriteFile(folder / "log", log).ok());
    return AddToCorpus(folder / "corpus", folder / "log", name);
  }

  Corpus Load() {
    Corpus corpus;
    LoadEntries(folder / "corpus", corpus);
    return corpus;
  }
};

TEST_F(TeamsCorpus, KeepsOneEntryForAFailureAndLearnsItsVersions) {
  EXPECT_TRUE(Add(absl::StrCat(kLoweringLog, "PyTorch version: 2.13.0\n"), "lost_buffer")->at(0).fresh);
  EXPECT_FALSE(Add(absl::StrCat(kLoweringLog, "PyTorch version: 2.14.1\n"))->at(0).fresh);
  Corpus corpus = Load();
  ASSERT_EQ(corpus.entries.size(), 1);
  Entry& entry = corpus.entries[0];
  EXPECT_THAT(entry.fails_on, ElementsAre("2.13.0", "2.14.1"));
  NoteVersion(entry, "2.14.1", /*fails=*/false);
  EXPECT_EQ(MatchText(Lookup(corpus, entry.identity).at(0)), "known as lost_buffer; fails on 2.13.0; passes on 2.14.1");
  entry.workaround = Workaround{"import knobs\nknobs.fuse = False", "run this first"};
  EXPECT_THAT(MatchText({&entry, Match::kSame}),
              testing::EndsWith("run this first: `import knobs; knobs.fuse = False`"));
}

TEST_F(TeamsCorpus, RefusesWhatItCouldNotKeep) {
  EXPECT_THAT(Add("all is well\n").status().ToString(), HasSubstr("shows no compiler failure"));
  EXPECT_THAT(Add(kLoweringLog, "../out").status().ToString(), HasSubstr("cannot name an entry"));
  ASSERT_TRUE(Add(kLoweringLog, "taken").ok());
  EXPECT_THAT(Add(kGraphBreakLog, "taken").status().ToString(), HasSubstr("Choose another --name"));
}

TEST_F(TeamsCorpus, LosesOnlyTheEntryThatIsDamagedOrNewer) {
  ASSERT_TRUE(Add(kLoweringLog, "a").ok());
  ASSERT_TRUE(Add(kGraphBreakLog, "b").ok());
  for (const auto& [text, words] : {std::pair("{", "Mend it"), std::pair(R"({"format": 99})", "a newer Matchstick")}) {
    ASSERT_TRUE(WriteFile(folder / "corpus/a/entry.json", text).ok());
    EXPECT_EQ(Load().entries.size(), 1);
    EXPECT_THAT(Load().problems, ElementsAre(AllOf(HasSubstr("a/entry.json"), HasSubstr(words))));
  }
}

TEST(Identity, TellsWrongResultsApartByTheOpsOfTheirRepros) {
  const Failure wrong = {.check = CheckNamed("accuracy")};
  const auto of = [&](const char* code) {
    return IdentityOf(wrong, absl::StrCat("def forward(x):\n    ", code, "\n"));
  };
  EXPECT_EQ(Liken(of("return x.clone().flip(0)"), of("y = x.clone()  # x.sum()\n    return y.flip(1)")), Match::kSame);
  EXPECT_EQ(Liken(of("return x.clone().flip(0)"), of("return x.clone().flip(0) + 1")), Match::kSimilar);
  EXPECT_EQ(Liken(of("return x.clone().flip(0)"), of("return x.argmax()")), Match::kDifferent);
  EXPECT_EQ(Liken(IdentityOf(wrong, ""), IdentityOf(wrong, "")), Match::kDifferent);
}

TEST(Junit, FailsOnlyForWhatChanged) {
  using State = EntryStatus::State;
  const std::string xml = JunitXml(
      {{"a", State::kStillFails}, {"b", State::kFixed}, {"c", State::kChanged, "raises <KeyError>"}}, "2.14.1");
  EXPECT_THAT(xml, AllOf(HasSubstr(R"(tests="3" failures="1" errors="0" skipped="1")"),
                         HasSubstr(R"(<failure message="changed: raises &lt;KeyError&gt;"/>)")));
}

}  // namespace
}  // namespace matchstick
