// report.html: a result with its pictures, in one file that works offline.
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "minifier/report/drawing.h"
#include "minifier/report/page.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "support/text.h"

namespace matchstick {
namespace {

std::string Shown(const std::string& tag, const std::string& text, const std::string& classes = "") {
  return text.empty() ? "" : Element(tag, text, classes) + "\n";
}

std::string Header(const Result& result, const Failure& failure) {
  const bool verified = result.status == Result::Status::kVerified;
  std::string html =
      verified ? Element("span", "verified repro", "tag good") : Element("span", "no verified repro", "tag");
  if (result.failure) html += Element("span", failure.check->name, "tag bad");
  absl::StrAppend(&html, Element("h1", Title(result)),
                  Shown("p", verified ? Standing(result) : Sentence(result.summary)));
  for (const std::string& remark : failure.remarks) html += Shown("p", remark);
  for (const std::string& line : Advice(failure)) html += Shown("p", line);
  for (const std::string& caveat : result.caveats) html += Shown("p", "Note: " + caveat, "dim");
  return html + FactList({{"failure", result.failure ? Describe(failure) : ""},
                          {"op", failure.op},
                          {"raised in", failure.frames.empty() ? "" : failure.frames[0]},
                          {"needs", absl::StrJoin(result.needs, ", ")},
                          {"fingerprint", GroupKey(result)}});
}

std::string ReproPart(const std::string& repro) {
  const std::string brief = WithoutLongLines(repro);
  if (brief == repro) return Shown("pre", repro);
  return absl::StrCat(Shown("pre", brief), "<details><summary>The repro to run, with all its values</summary>",
                      Shown("pre", repro), "</details>\n");
}

std::string GraphPart(const Result& result, const Failure& failure) {
  if (result.graph.nodes.empty()) return "";
  const NodeSet marked = FailingNodes(result.graph, failure);
  std::string caption = marked.empty()       ? "The compiler names none of these ops."
                        : failure.diverges() ? "Red marks where the wrong result comes out."
                                             : "Red marks what the compiler fails on.";
  if (result.minimal && CountOps(result.graph) > 1) caption += " Without any one op, the failure goes away.";
  if (result.graph.nodes.size() > kMostDrawnNodes) {
    absl::StrAppend(&caption, " Only ", kMostDrawnNodes, " of its ", result.graph.nodes.size(), " nodes are drawn.");
  }
  return DrawGraph(result.graph, marked) + Shown("p", caption, "dim");
}

std::string DivergencePart(const Failure& failure) {
  if (!failure.diverges()) return "";
  const std::string picture = DrawDivergence(failure.divergence);
  const std::string scale =
      picture.empty() ? "No rounding can explain a difference of this kind or size."
                      : absl::StrFormat("That is %.0f times what rounding can explain. The scale is logarithmic.",
                                        failure.divergence.severity);
  return absl::StrCat(Shown("pre", failure.message, "whole"), picture, Shown("p", scale, "dim"));
}

std::string OnsetPart(const Onset& onset) {
  const std::string picture = DrawErrors(onset);
  const char* caption =
      "The largest relative error of any result or gradient in each step. Red marks the step that is wrong.";
  return absl::StrCat(Shown("pre", OnsetText(onset), "whole"), picture,
                      Shown("p", picture.empty() ? "" : caption, "dim"));
}

std::string VerdictList(const std::vector<NamedVerdict>& rows) {
  std::string html;
  for (const NamedVerdict& row : rows) {
    const char* classes = row.verdict == Verdict::kSame ? "bad" : row.verdict == Verdict::kPasses ? "good" : "dim";
    absl::StrAppend(&html, "<li class=\"", classes, "\">", Element("b", row.name),
                    Element("span", VerdictText(row.verdict)), Shown("small", row.detail), "</li>\n");
  }
  return html.empty() ? "" : absl::StrCat("<ol class=\"ladder\">\n", html, "</ol>\n");
}

// Before a bisection, only its two ends are known.
std::string StagesPart(const Result& result, const Findings& findings, const Failure& failure) {
  if (!findings.ladder.empty()) return VerdictList(findings.ladder);
  if (result.status != Result::Status::kVerified) return "";
  return VerdictList({{"eager", Verdict::kPasses}, {"torch.compile", Verdict::kSame, StagePhrase(failure.stage)}}) +
         "<p class=\"dim\"><code>matchstick bisect</code> tries each stage between these, and names the culprit.</p>";
}

std::string CulpritPart(const Findings& findings) {
  std::string html = Shown("p", Sentence(findings.summary));
  for (const Culprit& culprit : findings.culprits) {
    absl::StrAppend(&html, "<article>", Element("h3", culprit.name),
                    Shown("p", CulpritRemark(findings, culprit), "dim"));
    for (const auto& [when, graph] : {std::pair("Before it:", culprit.before), std::pair("After it:", culprit.after)}) {
      if (!absl::StripAsciiWhitespace(graph).empty())
        html += Element("p", when) + Element("pre", WithoutLongLines(graph));
    }
    html += "</article>\n";
  }
  if (!findings.also_needed.empty()) html += Shown("p", kAlsoNeeded + absl::StrJoin(findings.also_needed, ", "));
  return html;
}

std::string WorkaroundPart(const Findings& findings) {
  if (!findings.workaround) return "";
  const Workaround& workaround = *findings.workaround;
  return absl::StrCat(
      Shown("p", Sentence(workaround.words)), Shown("pre", workaround.code), Shown("p", workaround.gain),
      Shown("p", workaround.cost),
      Shown("p", workaround.checked.empty() ? "" : "It was seen to cure " + workaround.checked + ".", "dim"));
}

std::string SearchPart(const Result& result) {
  if (result.history.empty() || result.history.back().size == result.ops_before) return "";
  const Milestone& last = result.history.back();
  return DrawHistory(result) + Shown("p",
                                     absl::StrCat("From ", Count(result.ops_before, result.unit), " to ", last.size,
                                                  " in ", std::round(last.seconds), " s."),
                                     "dim");
}

}  // namespace

std::string Html(const Result& result) {
  const Failure failure = result.failure.value_or(Failure());
  const Findings findings = result.bisection.value_or(Findings());
  std::string body = Header(result, failure);
  absl::StrAppend(&body, Section("Repro", ReproPart(result.repro)), Section("Graph", GraphPart(result, failure)),
                  Section("Ranks", Shown("p", failure.ranks)), Section("Divergence", DivergencePart(failure)),
                  Section("First wrong in the program", OnsetPart(failure.onset)),
                  Section("Stages", StagesPart(result, findings, failure)), Section("Culprit", CulpritPart(findings)),
                  Section("Workaround", WorkaroundPart(findings)));
  if (result.profile) body += ProfileHtml(*result.profile);
  absl::StrAppend(&body, Section("In the original program", Shown("pre", BlamedText(result), "whole")),
                  Section("Size against time", SearchPart(result)),
                  Section("Versions", FactList(VersionFacts(result)) + VerdictList(findings.versions)),
                  Section("Error log", Shown("pre", result.log, "whole")));
  return Anonymous(Page(Title(result), body));
}

}  // namespace matchstick
