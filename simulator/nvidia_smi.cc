// Answers `nvidia-smi --query-gpu=FIELD,... --format=csv,noheader,nounits`, as Triton and the engine ask it.
#include <iostream>
#include <map>
#include <sstream>
#include <string>

#include "simulator/models.h"

int main(int argc, char** argv) {
  constexpr std::string_view kQuery = "--query-gpu=";
  const matchstick::GpuModel model = matchstick::ChosenGpuModel();
  std::string query = "index,name";
  int count = matchstick::InstalledGpus();
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word.starts_with(kQuery)) query = word.substr(kQuery.size());
    if (word == "-i") count = 1;  // They are all alike.
  }
  for (int device = 0; device < count; ++device) {
    const std::map<std::string, std::string> answers = {{"index", std::to_string(device)},
                                                        {"uuid", "GPU-simulated-" + std::to_string(device)},
                                                        {"name", model.name},
                                                        {"memory.free", std::to_string(model.mebibytes)},
                                                        {"memory.total", std::to_string(model.mebibytes)},
                                                        {"clocks.max.sm", std::to_string(model.kilohertz / 1000)}};
    std::istringstream fields(query);
    const char* separator = "";
    for (std::string field; std::getline(fields, field, ','); separator = ", ")
      std::cout << separator << (answers.contains(field) ? answers.at(field) : "[N/A]");
    std::cout << "\n";
  }
}
