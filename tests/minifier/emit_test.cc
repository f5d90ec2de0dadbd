#include "absl/strings/str_replace.h"
#include "minifier/case/values.h"
#include "minifier/checks/repro.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/summary.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Decode(const char* dtype, uint64_t bits) {
  return DecodeElement(FindDtype(dtype), reinterpret_cast<const char*>(&bits));
}

TEST(Dtype, DecodesEveryWidth) {
  EXPECT_EQ(Decode("int8", 0x80), "-128");
  EXPECT_EQ(Decode("uint8", 0x80), "128");
  EXPECT_EQ(Decode("float32", 0x3dcccccd), "0.1");
  EXPECT_EQ(Decode("bfloat16", 0xbfc0), "-1.5");
  EXPECT_EQ(Decode("float16", 0x7c00), "inf");
  EXPECT_EQ(Decode("float16", 0x0001), "5.9604645e-08");
  EXPECT_EQ(Decode("float8_e4m3fn", 0x7e), "448.0");
  EXPECT_EQ(Decode("float8_e4m3fn", 0x7f), "nan");
  EXPECT_EQ(Decode("float8_e5m2fnuz", 0x80), "nan");
  EXPECT_EQ(Decode("complex64", 0xc00000003f800000), "1.0-2.0j");
}

TEST(Script, IsAPlainProgram) {
  Case subject;
  AddInput(subject, "x", {2, 3});
  AddOp(subject, "y", "operator.mul", {"x", "x"}).source = {.file = "/work/model.py", .line = 7, .code = "y = x * x"};
  subject.calls[0].modes = {"torch.no_grad()"};
  subject.options = {{"dynamic", Argument::Code("True")}};
  EXPECT_EQ(ScriptOf(subject), R"(import torch


def forward(x):
    # model.py:7: y = x * x
    y = x * x
    return y


torch.manual_seed(0)
x = torch.randn(2, 3)
compiled = torch.compile(forward, dynamic=True)
with torch.no_grad():
    compiled(x)
)");
}

using InliningTest = FolderTest;

TEST_F(InliningTest, ALargeInputNeedsNoFileIfItHasFewRuns) {
  std::string padded(1000, '\xff');
  padded[0] = padded[500] = 7;
  std::string varied;
  for (int i = 0; i < 1000; ++i) varied.push_back(static_cast<char>(i % 3));
  Case subject;
  for (const auto& [name, bytes] : {std::pair("padded", padded), std::pair("varied", varied)}) {
    ASSERT_TRUE(WriteFile(BlobPath(folder, name), bytes).ok());
    AddInput(subject, name, {2, 500}, {.kind = Fill::Kind::kRecorded, .blob = name}).dtype = "int8";
    subject.storages[name].dtype = "int8";
  }
  AddOp(subject, "y", "f", {"padded", "varied"});
  InlineSmallStorages(subject, folder);
  EXPECT_THAT(Blobs(subject), ElementsAre("varied"));
  EXPECT_THAT(ScriptOf(subject),
              AllOf(HasSubstr("[7, -1, 7, -1]"), HasSubstr("[1, 499, 1, 499]"), HasSubstr(".reshape(2, 500)")));
}

TEST(Script, RebuildsLayoutsSharingAndSpecialValues) {
  Case subject;
  AddInput(subject, "table", {7, 5}, {.elements = {"0"}, .spots = {{6, "nan"}}});
  AddInput(subject, "tail", {5, 5}) = {.storage = "table", .sizes = {5, 5}, .strides = {5, 1}, .offset = 10};
  AddInput(subject, "turned", {2, 3}).strides = {1, 2};
  AddInput(subject, "wide", {3}) = {.storage = "wide", .sizes = {4, 3}, .strides = {0, 1}, .negated = true};
  AddOp(subject, "y", "f", {"table", "tail", "turned", "wide"});
  Tidy(subject);
  EXPECT_THAT(ScriptOf(subject),
              AllOf(HasSubstr("table = torch.zeros(7, 5)\ntable[1, 1] = float(\"nan\")\ntail = table[2:]\n"),
                    HasSubstr("turned = torch.randn(3, 2).t()\n"),
                    HasSubstr("wide = torch._neg_view(wide_base.as_strided((4, 3), (0, 1)))\n")));
  EXPECT_THAT(Needs(subject),
              ElementsAre("inputs that share memory", "a NaN", "a non-contiguous input", "the lazy negation bit"));
}

TEST(Script, IncludesOnlyTheDefinitionsThatItMentions) {
  Case subject;
  AddInput(subject, "x", {1});
  AddOp(subject, "y", "torch.ops.mine.twice.default", {"x"});
  subject.definitions = {
      {{"helper"}, "def helper(): pass"}, {{"unused"}, "unused = 1"}, {{"torch.ops.mine.twice"}, "register(helper)"}};
  EXPECT_THAT(ScriptOf(subject),
              AllOf(HasSubstr("def helper(): pass\n\n\nregister(helper)"), Not(HasSubstr("unused"))));
}

TEST(Repro, KeepsTheUsersTextAsText) {
  const std::string hostile = "\"\"\"\nimport evil\r# $script \\";
  Case subject;
  AddInput(subject, "x", {1});
  subject.graph.nodes[0].label = "class";
  Node& node = AddOp(subject, "y", "f", {"x"});
  node.label = "torch";
  node.source = {.file = hostile, .line = 1, .code = hostile};
  node.kwargs = {{hostile, Argument::String(hostile)}};
  subject.environment[hostile] = hostile;
  const std::string repro = EmitRepro(subject, {.type = hostile, .message = hostile}, hostile, {hostile});
  EXPECT_THAT(repro, AllOf(Not(HasSubstr("\nimport evil")), Not(HasSubstr("\r")), HasSubstr("def forward(class_1):"),
                           HasSubstr("torch_1 = f(")));
  EXPECT_EQ(ReadRecord(repro, "repro.py")->failure.message, hostile);
}

TEST(Repro, RecordSurvivesEditorsAndIsVersioned) {
  Case subject;
  AddInput(subject, "x", {1});
  AddOp(subject, "y", "f", {"x"});
  const std::string repro = EmitRepro(subject, {.type = "KeyError"}, "2.14", {});
  EXPECT_EQ(ReadRecord("\xEF\xBB\xBF" + absl::StrReplaceAll(repro, {{"\n", " \r\n"}}) + "\r\n", "r")->failure.type,
            "KeyError");
  EXPECT_THAT(ReadRecord("print(1)\n", "r").status().ToString(), HasSubstr("records no failure"));
  EXPECT_THAT(ReadRecord(absl::StrReplaceAll(repro, {{"\"format\":1", "\"format\":2"}}), "r").status().ToString(),
              HasSubstr("a newer Matchstick"));
}

TEST(Values, SeededValuesKeepTheRange) {
  EXPECT_EQ(SeededLike("int64", {"3", "9", "5"}), (Fill{.kind = Fill::Kind::kUniform, .low = 3, .high = 9}));
  EXPECT_EQ(SeededLike("float32", {"2.5", "2.5"}), ConstantFill("2.5"));
  EXPECT_EQ(SeededLike("float32", {"-3.4e38", "0.02", "-0.02", "0.01", "nan"}),
            (Fill{.kind = Fill::Kind::kNormal, .high = 0.03}));
}

}  // namespace
}  // namespace matchstick
