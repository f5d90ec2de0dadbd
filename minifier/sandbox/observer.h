// Library code does not print. It tells an observer, from any thread. This one ignores what it is told.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_OBSERVER_H_
#define MATCHSTICK_MINIFIER_SANDBOX_OBSERVER_H_

#include <string>

namespace matchstick {

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void Say(const std::string& /*message*/) {}
  // What is being worked on, until it is set to "".
  virtual void SetTask(const std::string& /*task*/) {}
  virtual void SetTrials(int /*trials*/) {}
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_OBSERVER_H_
