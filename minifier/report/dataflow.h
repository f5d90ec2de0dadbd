// Whose values each op reads, where writes in place make that differ from its operands.
#ifndef MATCHSTICK_MINIFIER_REPORT_DATAFLOW_H_
#define MATCHSTICK_MINIFIER_REPORT_DATAFLOW_H_

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace matchstick {

// Takes a graph's nodes in order. Views and writes are told by the names of their ops.
class Dataflow {
 public:
  // The nodes that left the values which these names now stand for.
  std::vector<std::string> Sources(const std::vector<std::string>& names) const;
  void Add(const Node& node);

 private:
  struct Write {
    std::string writer;
    std::string through;  // The tensor or view that it wrote to.
    size_t place = 0;
  };

  std::string BaseOf(const std::string& name) const;

  std::map<std::string, size_t> places_;
  std::map<std::string, std::string> bases_;  // Of views, and of the results of writes.
  std::map<std::string, Write> last_writes_;  // By base.
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_DATAFLOW_H_
