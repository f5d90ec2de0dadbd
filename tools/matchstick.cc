#include "minifier/cli/commands.h"

int main(int argc, char** argv) { return matchstick::Main({argv + 1, argv + argc}); }
