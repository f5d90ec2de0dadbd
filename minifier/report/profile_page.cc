// What --performance measured, as sections of report.html.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "minifier/report/drawing.h"
#include "minifier/report/page.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostLanes = 24;
constexpr size_t kLaneLabelWidth = 34;
constexpr double kPictureWidth = 900;
constexpr double kLabelRight = 280;
constexpr double kBarsWidth = 520;
constexpr double kLaneHeight = 24;

// The last cell takes the room that is left.
std::string CostTable(const Lines& headings, const std::vector<Lines>& rows) {
  if (rows.empty()) return "";
  std::string html = R"(<div class="scroll"><table><tr>)";
  for (const std::string& heading : headings) html += Element("th", heading);
  for (const Lines& row : rows) {
    html += "</tr>\n<tr>";
    for (const std::string& cell : row) html += Element("td", cell, &cell == &row.back() ? "wide" : "");
  }
  return html + "</tr></table></div>\n";
}

// Labelled lanes, with bars that are placed by their share of the width.
class Lanes {
 public:
  void Label(size_t lane, const std::string& text) {
    lanes_ = std::max(lanes_, lane + 1);
    parts_ += SvgText(kLabelRight - 8, TopOf(lane) + 14, PrintableLine(text, kLaneLabelWidth), "end");
  }

  void Bar(size_t lane, double start, double length, bool marked, const std::string& title) {
    absl::StrAppendFormat(
        &parts_, R"(<g class="%s"><rect x="%.1f" y="%.0f" width="%.1f" height="18"><title>%s</title></rect></g>)",
        marked ? "marked" : "bar", kLabelRight + kBarsWidth * start, TopOf(lane), std::max(kBarsWidth * length, 1.0),
        Escaped(title));
  }

  void Note(size_t lane, double at, const std::string& text) {
    lanes_ = std::max(lanes_, lane + 1);
    parts_ += SvgText(kLabelRight + kBarsWidth * at, TopOf(lane) + 14, text);
  }

  std::string Picture(const char* label, const std::string& caption) const {
    if (lanes_ == 0) return "";
    return Svg(kPictureWidth, TopOf(lanes_), "fluid", label, parts_) + Element("p", caption, "dim");
  }

 private:
  static double TopOf(size_t lane) { return 2 + kLaneHeight * static_cast<double>(lane); }

  std::string parts_;
  size_t lanes_ = 0;
};

std::string Timeline(const Profile& profile) {
  if (profile.compiles.empty() || profile.seconds <= 0) return "";
  Lanes lanes;
  std::map<int, size_t> by_function;
  for (const CompileCost& compile : profile.compiles) {
    const auto [entry, added] = by_function.try_emplace(compile.function, std::min(by_function.size(), kMostLanes));
    if (added && by_function.size() <= kMostLanes + 1)
      lanes.Label(entry->second, entry->second < kMostLanes ? FunctionText(compile.line) : "the others");
    lanes.Bar(entry->second, compile.start / profile.seconds, compile.seconds / profile.seconds, !compile.guard.empty(),
              absl::StrCat(SecondsText(compile.seconds), compile.backward ? ", the backward" : "",
                           compile.guard.empty() ? "" : ", for ", compile.guard));
  }
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0})
    lanes.Note(std::min(by_function.size(), kMostLanes + 1), share,
               share == 0 ? "0" : SecondsText(share * profile.seconds));
  return lanes.Picture("The compiles against time",
                       "Each bar is a compile. Red marks a recompile: point at it to see its guard.");
}

std::string BesideEager(const Profile& profile) {
  Lanes lanes;
  std::vector<Lines> rows;
  size_t lane = 0;
  for (const GraphCost& graph : profile.graphs) {
    const Timing timing = TimingOf(graph, profile.thresholds);
    const double longest = std::max(timing.eager, timing.compiled);
    rows.push_back(
        {FunctionText(graph.line), absl::StrCat(graph.calls), "", "", "not measured, because " + graph.skipped});
    if (longest <= 0) continue;
    rows.back() = {FunctionText(graph.line), absl::StrCat(graph.calls), BytesText(graph.eager_peak),
                   BytesText(graph.compiled_peak),
                   absl::StrFormat("%.2f to %.2f times eager's%s", timing.low, timing.high,
                                   graph.one_thread ? ", on one thread" : "")};
    if (lane >= kMostLanes) continue;
    lanes.Label(lane, FunctionText(graph.line));
    for (const bool compiled : {false, true}) {
      const double seconds = compiled ? timing.compiled : timing.eager;
      const char* side = compiled ? "compiled" : "eager";
      lanes.Bar(lane, 0, 0.85 * seconds / longest, compiled && timing.pace == Pace::kSlow, side);
      lanes.Note(lane++, 0.85 * seconds / longest + 0.14, absl::StrCat(side, " ", SecondsText(seconds)));
    }
  }
  return lanes.Picture("Each graph beside eager",
                       "The median time of a call, with its backward if it has one. Each pair has its own scale.") +
         CostTable({"Graph", "Calls", "Eager's peak", "Compiled peak", "Time"}, rows);
}

}  // namespace

std::string ProfileHtml(const Profile& profile) {
  std::vector<Lines> findings;
  for (const RankedCost& finding : profile.findings)
    findings.push_back({CostText(finding), finding.folder.empty() ? "this report" : finding.folder, finding.text});
  std::vector<Lines> breaks;
  for (const BreakCost& one : profile.breaks)
    breaks.push_back({SecondsText(one.seconds), FunctionText(one.line), one.reason});
  return absl::StrCat(Section("Findings", CostTable({"Cost", "Launcher", "Finding"}, findings)),
                      Section("Compiles", Timeline(profile)), Section("Eager beside compiled", BesideEager(profile)),
                      Section("Graph breaks", CostTable({"Left uncompiled", "Where", "Why"}, breaks)));
}

}  // namespace matchstick
