#include "minifier/triage/snippet.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

struct UsualImport {
  const char* statement;  // The name is added to it.
  const char* names;
};

constexpr auto kUsualImports = std::to_array<UsualImport>({
    {"import ",
     " contextlib copy dataclasses enum functools gc itertools logging math operator os random sys time "
     "torch torchvision traceback triton typing unittest warnings "},
    {"import numpy as ", " np "},
    {"import torch.nn.functional as ", " F "},
    {"import torch.distributed as ", " dist "},
    {"import torch._dynamo as ", " dynamo torchdynamo "},
    {"import torch.utils._pytree as ", " pytree "},
    {"import triton.language as ", " tl "},
    {"from collections import ", " OrderedDict defaultdict deque namedtuple "},
    {"from contextlib import ", " contextmanager nullcontext "},
    {"from copy import ", " deepcopy "},
    {"from dataclasses import ", " dataclass field "},
    {"from enum import ", " Enum "},
    {"from functools import ", " lru_cache partial wraps "},
    {"from math import ", " inf nan "},
    {"from typing import ", " Any Callable Dict List NamedTuple Optional Sequence Tuple Union "},
    {"from torch import ", " Tensor fx nn optim "},
    {"from torch._dynamo.testing import ", " CompileCounter rand_strided "},
    {"from torch._inductor.utils import ", " run_and_get_code "},
    {"from torch.export import ", " Dim export "},
    {"from torch.func import ", " functional_call grad jacfwd jacrev jvp vjp vmap "},
    {"from torch.fx.experimental.proxy_tensor import ", " make_fx "},
    {"from torch.nn.attention import ", " SDPBackend sdpa_kernel "},
    {"from torch.nn.attention.flex_attention import ", " BlockMask create_block_mask flex_attention "},
    {"from torch.testing import ", " assert_close make_tensor "},
    {"from torch.utils.checkpoint import ", " checkpoint "},
});

bool IsPythonsOwn(const std::string& name) {
  static const LazyRE2 kNames = {
      R"(False|None|True|Ellipsis|NotImplemented|StopIteration|\w*(?:Error|Exception|Warning)|__\w+__|and|as|assert)"
      R"(|async|await|break|case|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda)"
      R"(|match|nonlocal|not|or|pass|raise|return|try|while|with|yield|abs|all|any|bin|bool|bytearray|bytes|callable)"
      R"(|chr|classmethod|complex|delattr|dict|dir|divmod|enumerate|eval|exec|exit|filter|float|format|frozenset)"
      R"(|getattr|globals|hasattr|hash|hex|id|input|int|isinstance|issubclass|iter|len|list|locals|map|max|min|next)"
      R"(|object|open|ord|pow|print|property|range|repr|reversed|round|set|setattr|slice|sorted|staticmethod|str|sum)"
      R"(|super|tuple|type|vars|zip)"};
  return RE2::FullMatch(name, *kNames);
}

struct PythonToken {
  std::string text;
  int depth = 0;  // Of brackets around it.
};

// The tokens of one logical line. A string or a number is one token, and comments are left out.
using PythonLine = std::vector<PythonToken>;

std::vector<PythonLine> LogicalLines(const std::string& code) {
  static const LazyRE2 kToken = {
      R"re((#[^\n]*|\\\n|[rRbBfF]{0,2}(?:"""(?s:.*?)(?:"""|$)|'''(?s:.*?)(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?))re"
      R"re(|\d[\w.]*|[\w\x80-\xFF]+|[-+*/%&|^@=!<>:]=|\n|\S))re",
      RE2::Latin1};
  std::vector<PythonLine> lines(1);
  re2::StringPiece rest(code);
  int depth = 0;
  for (std::string token; RE2::FindAndConsume(&rest, *kToken, &token);) {
    if (depth == 0 && (token == "\n" || token == ";") && !lines.back().empty()) lines.emplace_back();
    if (token[0] == '#' || token[0] == '\\' || token == "\n" || token == ";") continue;
    if (token == ")" || token == "]" || token == "}") depth = std::max(depth - 1, 0);
    lines.back().push_back({token, depth});
    if (token == "(" || token == "[" || token == "{") ++depth;
  }
  return lines;
}

bool IsIdentifier(const std::string& token) {
  return (absl::ascii_isalpha(token[0]) || token[0] == '_') && token.find_first_of("\"'") == std::string::npos;
}

class NameUses {
 public:
  void Read(const PythonLine& line) {
    if (line.empty()) return;
    if (line[0].text == "import" || line[0].text == "from") return ReadImport(line);
    // The targets of an assignment or an annotation end here.
    size_t targets = 0;
    for (size_t i = 0; i < line.size() && !IsPythonsOwn(line[0].text); ++i) {
      if (line[i].depth == 0 && (line[i].text == "=" || line[i].text == ":")) targets = i;
      if (line[i].depth == 0 && (line[i].text == ":" || line[i].text == "lambda")) break;
    }
    std::set<std::string> assigned;
    std::string binds_until;  // Inside `for ... in` or `lambda ... :`, the token that ends the names.
    for (size_t i = 0; i < line.size(); ++i) {
      const auto& [token, depth] = line[i];
      const absl::string_view before = i == 0 ? absl::string_view() : line[i - 1].text;
      const absl::string_view after = i + 1 == line.size() ? absl::string_view() : line[i + 1].text;
      if (token == binds_until) binds_until.clear();
      if (token == "for" || token == "lambda") binds_until = token == "for" ? "in" : ":";
      if (!IsIdentifier(token) || before == ".") continue;
      const bool parameter = line[0].text == "def" && depth == 1 && (before == "(" || before == "," || before == "*");
      const bool plain = after != "." && after != "[" && after != "(";
      if (parameter || before == "def" || before == "class" || before == "as" || after == ":=" ||
          (plain && !binds_until.empty())) {
        bound_.insert(token);
      } else if (plain && (i < targets || (depth == 0 && after == "="))) {
        assigned.insert(token);
      } else if (after != "=") {
        used_.insert(token);
        // As in `model = torch.compile(model)`.
        if (assigned.contains(token) && !bound_.contains(token)) circular_.insert(token);
      }
    }
    bound_.merge(assigned);
  }

  std::vector<std::string> Unbound() const {
    std::vector<std::string> names;
    std::ranges::copy_if(used_, std::back_inserter(names), [&](const std::string& name) {
      return (!bound_.contains(name) || circular_.contains(name)) && !IsPythonsOwn(name);
    });
    return names;
  }

 private:
  // `import a.b` binds a, and `import a.b as c` only c.
  void ReadImport(const PythonLine& line) {
    std::string name;
    for (auto token = std::ranges::find(line, "import", &PythonToken::text); token != line.end(); ++token) {
      if (token->text == ",") bound_.insert(name);
      if (token->text == "import" || token->text == "," || token->text == "as") {
        name.clear();
      } else if (name.empty() && IsIdentifier(token->text)) {
        name = token->text;
      }
    }
    bound_.insert(name);
  }

  std::set<std::string> bound_;
  std::set<std::string> used_;
  std::set<std::string> circular_;
};

}  // namespace

MissingNames FindMissingNames(const std::string& code) {
  NameUses uses;
  for (const PythonLine& line : LogicalLines(code)) uses.Read(line);
  MissingNames missing;
  for (const std::string& name : uses.Unbound()) {
    const auto usual = std::ranges::find_if(
        kUsualImports, [&](const UsualImport& row) { return absl::StrContains(row.names, " " + name + " "); });
    if (usual == kUsualImports.end()) missing.unknown.push_back(name);
    if (usual != kUsualImports.end()) missing.imports.push_back(usual->statement + name);
  }
  std::ranges::sort(missing.imports, {},
                    [](const std::string& one) { return std::pair(absl::StartsWith(one, "from"), one); });
  return missing;
}

std::string WithImports(const std::string& code, const std::vector<std::string>& imports) {
  if (imports.empty()) return code;
  const size_t future = code.rfind("from __future__ ");
  const size_t at = future == std::string::npos ? 0 : code.find('\n', future) + 1;
  return absl::StrCat(code.substr(0, at), absl::StrJoin(imports, "\n"), "\n", code.substr(at));
}

std::string MovedToCpu(std::string code) {
  RE2::GlobalReplace(&code, R"((["'])cuda(?::\d+)?["'](?:, index=\d+)?)", R"(\1cpu\1)");
  RE2::GlobalReplace(&code, R"(\.cuda\(\d*\))", ".cpu()");
  RE2::GlobalReplace(&code, R"(\.cuda\.synchronize\b)", ".cpu.synchronize");
  return code;
}

}  // namespace matchstick
