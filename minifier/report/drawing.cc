#include "minifier/report/drawing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "minifier/report/dataflow.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr double kBoxHeight = 28;
constexpr double kLayerHeight = 58;
constexpr double kCharacterWidth = 8;
constexpr double kGap = 22;
constexpr size_t kLabelWidth = 28;

// A node, or a bend: the place of an edge in a layer that it only passes through.
struct Box {
  double width() const { return label.empty() ? 0 : kCharacterWidth * static_cast<double>(label.size()) + 24; }

  std::string label;
  std::string tip;
  std::string classes;
  std::vector<size_t> sources;
  size_t layer = 0;
  double x = 0;
};

class Layout {
 public:
  void Add(const std::string& name, Box box, const std::vector<std::string>& operands) {
    for (const std::string& operand : operands) {
      const auto found = places_.find(operand);
      if (found == places_.end() || std::count(box.sources.begin(), box.sources.end(), found->second) > 0) continue;
      box.sources.push_back(found->second);
      box.layer = std::max(box.layer, boxes_[found->second].layer + 1);
    }
    places_[name] = boxes_.size();
    boxes_.push_back(std::move(box));
  }

  std::string Draw() {
    SinkSources();
    BendLongEdges();
    const double width = Place();
    std::string parts = R"(<marker id="tip" refX="7" refY="4" markerWidth="8" markerHeight="8" orient="auto">)"
                        R"(<path d="M1 1L7 4L1 7z"/></marker>)";
    size_t layers = 0;
    for (const Box& box : boxes_) {
      layers = std::max(layers, box.layer + 1);
      for (const size_t source : box.sources) parts += Edge(boxes_[source], box);
      if (box.label.empty()) continue;
      absl::StrAppendFormat(
          &parts,
          R"(<g class="%s"><title>%s</title><rect x="%.1f" y="%.1f" width="%.1f" height="%.0f" rx="6"/>%s</g>)"
          "\n",
          box.classes, Escaped(box.tip), box.x - box.width() / 2, Top(box), box.width(), kBoxHeight,
          SvgText(box.x, Top(box) + 18.5, box.label, ""));
    }
    return Svg(width, kLayerHeight * static_cast<double>(layers) - kGap, "graph", "The graph of the repro", parts);
  }

 private:
  static double Top(const Box& box) { return 4 + kLayerHeight * static_cast<double>(box.layer); }

  static std::string Edge(const Box& from, const Box& to) {
    const double start = Top(from) + kBoxHeight;
    const double middle = (start + Top(to)) / 2;
    const double reach = std::max(0.0, to.width() / 2 - 10);
    const double x = to.x + std::clamp((from.x - to.x) / 4, -reach, reach);
    return absl::StrFormat(R"(<path d="M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1fV%.1f"%s/>)", from.x, start, from.x,
                           middle, x, middle - 6, x, Top(to) - 6, Top(to) + (to.label.empty() ? kBoxHeight : 0),
                           to.label.empty() ? "" : R"svg( marker-end="url(#tip)")svg");
  }

  // An input stands just above its first use.
  void SinkSources() {
    std::map<size_t, size_t> first_use;
    for (const Box& box : boxes_) {
      for (const size_t source : box.sources) {
        size_t& layer = first_use.try_emplace(source, box.layer).first->second;
        layer = std::min(layer, box.layer);
      }
    }
    for (const auto& [source, layer] : first_use) {
      if (boxes_[source].sources.empty()) boxes_[source].layer = layer - 1;
    }
  }

  // All the edges from one node share their bends.
  void BendLongEdges() {
    std::map<size_t, size_t> bend_below;
    for (size_t index = 0, nodes = boxes_.size(); index < nodes; ++index) {
      std::vector<size_t> sources = boxes_[index].sources;
      for (size_t& source : sources) {
        while (boxes_[source].layer + 1 < boxes_[index].layer) {
          const auto [bend, fresh] = bend_below.try_emplace(source, boxes_.size());
          if (fresh) boxes_.push_back({.sources = {source}, .layer = boxes_[source].layer + 1});
          source = bend->second;
        }
      }
      boxes_[index].sources = sources;
    }
  }

  // Puts each box as near to the middle of its sources as its neighbours allow, and returns the whole width.
  double Place() {
    std::map<size_t, std::vector<Box*>> layers;
    for (Box& box : boxes_) layers[box.layer].push_back(&box);
    double left = 0;
    double right = 0;
    for (auto& [layer, row] : layers) {
      for (Box* box : row) {
        for (const size_t source : box->sources) box->x += boxes_[source].x / static_cast<double>(box->sources.size());
      }
      std::stable_sort(row.begin(), row.end(), [](const Box* a, const Box* b) { return a->x < b->x; });
      double pushed = 0;
      for (size_t i = 1; i < row.size(); ++i) {
        const double x = std::max(row[i]->x, row[i - 1]->x + (row[i - 1]->width() + row[i]->width()) / 2 + kGap);
        pushed += x - std::exchange(row[i]->x, x);
      }
      for (Box* box : row) {
        box->x -= pushed / static_cast<double>(row.size());
        left = std::min(left, box->x - box->width() / 2);
        right = std::max(right, box->x + box->width() / 2);
      }
    }
    for (Box& box : boxes_) box.x += 4 - left;
    return right - left + 8;
  }

  std::vector<Box> boxes_;
  std::map<std::string, size_t> places_;
};

std::vector<std::string> WrongNodes(const Graph& graph, const Divergence& divergence) {
  const auto index = static_cast<size_t>(divergence.index);
  const std::vector<std::string> outputs = Outputs(graph);
  if (divergence.aspect == Aspect::kOutputs) return index < outputs.size() ? std::vector{outputs[index]} : outputs;
  std::vector<std::string> writers;
  for (const Node& node : graph.nodes) {
    if (divergence.aspect == Aspect::kInputs && Mutates(node)) writers.push_back(node.name);
  }
  return writers.empty() ? outputs : writers;
}

// 1, 2 or 5 times a power of ten, so that about five of them cover `span`.
double TickStep(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  return power * (span / power <= 6 ? 1 : span / power <= 14 ? 2 : span / power <= 35 ? 5 : 10);
}

}  // namespace

std::string Svg(double width, double height, const char* classes, const std::string& label, const std::string& parts) {
  return absl::StrFormat(
      R"(<div class="scroll"><svg role="img" aria-label="%s" class="%s" width="%.0f" viewBox="0 0 %.0f %.0f">)"
      "\n%s</svg></div>\n",
      Escaped(label), classes, width, width, height, parts);
}

std::string SvgText(double x, double y, const std::string& text, const char* classes) {
  return absl::StrFormat(R"(<text class="%s" x="%.1f" y="%.1f">%s</text>)", classes, x, y, Escaped(text));
}

NodeSet FailingNodes(const Graph& graph, const Failure& failure) {
  if (failure.diverges()) {
    const std::vector<std::string> wrong = WrongNodes(graph, failure.divergence);
    return {wrong.begin(), wrong.end()};
  }
  NodeSet named;
  NodeSet blamed;
  NodeSet all;
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::kInput) continue;
    all.insert(node.name);
    if (absl::StrContains(absl::StrCat(".", failure.op, "."), absl::StrCat(".", OpName(node), ".")))
      named.insert(node.name);
    for (const SourceLine& line : failure.blamed) {
      if (line.line == node.source.line && line.file == node.source.file) blamed.insert(node.name);
    }
  }
  return !named.empty() ? named : !blamed.empty() || all.size() > 1 ? blamed : all;
}

std::string DrawGraph(const Graph& graph, const NodeSet& marked) {
  const std::vector<Node>& nodes = graph.nodes;
  if (nodes.empty()) return "";
  const auto is_marked = [&](const Node& node) { return marked.contains(node.name); };
  const size_t centre = std::ranges::find_if(nodes, is_marked) - nodes.begin();
  const size_t end = std::min(nodes.size(), std::max(kMostDrawnNodes, centre + kMostDrawnNodes / 2));
  Layout layout;
  Dataflow flow;
  for (size_t i = end - std::min(end, kMostDrawnNodes); i < end; ++i) {
    const Node& node = nodes[i];
    const bool input = node.kind == Node::Kind::kInput;
    const std::string label = !input ? OpName(node) : node.label.empty() ? node.name : node.label;
    const std::string tip = input ? "input" : absl::StrCat(node.target, "\n", node.source.code);
    const char* classes = is_marked(node) ? "marked" : input ? "input" : "op";
    layout.Add(node.name, {.label = PrintableLine(label, kLabelWidth), .tip = tip, .classes = classes},
               flow.Sources(Operands(node)));
    flow.Add(node);
  }
  if (end == nodes.size() && !Outputs(graph).empty())
    layout.Add("return", {.label = "return", .classes = "input"}, flow.Sources(Outputs(graph)));
  return layout.Draw();
}

std::string DrawHistory(const Result& result) {
  constexpr double kLeft = 56;
  constexpr double kRight = 880;
  constexpr double kTop = 26;
  constexpr double kBottom = 200;
  if (result.history.empty()) return "";
  int largest = std::max(result.ops_before, 2);
  double seconds = 1;
  for (const Milestone& step : result.history) {
    largest = std::max(largest, step.size);
    seconds = std::max(seconds, 1.05 * step.seconds);
  }
  const auto x = [&](double at) { return kLeft + (kRight - kLeft) * at / seconds; };
  const auto y = [&](int size) { return kBottom - (kBottom - kTop) * std::log(std::max(size, 1)) / std::log(largest); };
  std::string parts = SvgText(kLeft - 8, 12, result.unit + "s", "note end");
  const auto level = [&](int size) {
    absl::StrAppendFormat(&parts, R"(<path class="grid" d="M%.0f %.1fH%.0f"/>%s)", kLeft, y(size), kRight,
                          SvgText(kLeft - 8, y(size) + 4, absl::StrCat(size), "note end"));
  };
  level(largest);
  for (int64_t size = 1; size < largest && y(static_cast<int>(size)) > kTop + 14; size *= 10)
    level(static_cast<int>(size));
  const double tick = TickStep(seconds);
  for (int i = 0; i * tick <= seconds; ++i) parts += SvgText(x(i * tick), kBottom + 22, absl::StrCat(i * tick, " s"));
  std::string path = absl::StrFormat("M%.0f %.1f", kLeft, y(result.ops_before));
  for (const Milestone& step : result.history) {
    absl::StrAppendFormat(&path, "H%.1fV%.1f", x(step.seconds), y(step.size));
    absl::StrAppendFormat(&parts, R"(<circle cx="%.1f" cy="%.1f" r="3"><title>%d after %.1f s</title></circle>)",
                          x(step.seconds), y(step.size), step.size, step.seconds);
  }
  absl::StrAppendFormat(&parts, R"(<path class="series" d="%sH%.0f"/>)", path, kRight);
  return Svg(kRight + 24, kBottom + 30, "history fluid", "The size of the best case against time", parts);
}

std::string DrawErrors(const Onset& onset) {
  constexpr double kLeft = 56;
  constexpr double kRight = 860;
  constexpr double kTop = 26;
  constexpr double kBottom = 200;
  constexpr int kLowest = -9;  // Powers of ten. An error of 0 is drawn at the lowest.
  constexpr int kHighest = 3;
  if (onset.errors.size() < 2) return "";
  const double first = onset.errors[0].first;
  const double span = std::max(onset.step - first, 1.0);
  const auto x = [&](double step) { return kLeft + (kRight - kLeft) * std::clamp((step - first) / span, 0.0, 1.0); };
  const auto y = [&](double error) {
    const double power = std::clamp<double>(error > 0 ? std::log10(error) : kLowest, kLowest, kHighest);
    return kBottom - (kBottom - kTop) * (power - kLowest) / (kHighest - kLowest);
  };
  std::string parts = SvgText(kLeft - 8, 12, "error", "note end");
  for (int power = kLowest; power <= kHighest; power += 3) {
    const double level = y(std::pow(10, power));
    absl::StrAppendFormat(&parts, R"(<path class="grid" d="M%.0f %.1fH%.0f"/>%s)", kLeft, level, kRight,
                          SvgText(kLeft - 8, level + 4, absl::StrCat("1e", power), "note end"));
  }
  const double tick = std::max(TickStep(span), 1.0);
  for (int i = static_cast<int>(std::ceil(first / tick)); i * tick <= first + span; ++i)
    parts += SvgText(x(i * tick), kBottom + 22, absl::StrCat("step ", i * tick));
  std::string path;
  for (const auto& [step, error] : onset.errors)
    absl::StrAppendFormat(&path, "%s%.1f %.1f", path.empty() ? "M" : "L", x(step), y(error));
  absl::StrAppendFormat(
      &parts, R"(<path class="series" d="%s"/><g class="marked"><rect x="%.1f" y="%.0f" width="3" height="%.0f"/></g>)",
      path, x(onset.step), kTop, kBottom - kTop);
  return Svg(kRight + 44, kBottom + 30, "history fluid", "The relative error of each step", parts);
}

std::string DrawDivergence(const Divergence& divergence) {
  constexpr double kLeft = 170;
  constexpr double kWidth = 560;
  if (divergence.error <= 0 || divergence.severity <= 1) return "";
  // Where no rounding is allowed for, the severity is only a ceiling.
  if (divergence.severity >= 1e6) return "";
  const double decades = 1 + std::log10(divergence.severity);
  const auto bar = [&](double top, const char* name, double length, double value, const char* classes) {
    const double width = kWidth * length / decades;
    return absl::StrFormat(R"(<g class="%s">%s<rect x="%.0f" y="%.0f" width="%.1f" height="22" rx="3"/>%s</g>)",
                           classes, SvgText(kLeft - 10, top + 16, name, "end"), kLeft, top, width,
                           SvgText(kLeft + width + 44, top + 16, absl::StrFormat("%.3g", value), ""));
  };
  return Svg(kLeft + kWidth + 100, 64, "divergence fluid",
             "The worst error against what rounding explains, on a log scale",
             bar(4, "rounding explains", 1, divergence.error / divergence.severity, "op") +
                 bar(36, "the worst error", decades, divergence.error, "marked"));
}

}  // namespace matchstick
