#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/core/options.h"

// What the command line asks for, as it was typed. Each command throws Error to fail.
namespace pliant::tools {

struct ModelArguments {
  std::string path;
  std::vector<std::string> shapes;  // NAME=SIZE,SIZE,...
  bool optimize = true;
  std::vector<std::string> links;  // FILE, or NAME=FILE
  std::vector<std::string> exports;
  std::vector<std::string> targets;
  std::optional<std::string> entry;
  bool stateful = false;
  std::vector<std::string> states;  // OUTPUT=INPUT
  std::optional<std::string> weights;
  std::vector<std::string> left_out;
  bool check_weights = true;
  bool use_cache = true;
};

// What `run`, `bench` and the report of `compile` share.
struct CallArguments {
  ModelArguments model;
  std::vector<std::string> inputs;  // NAME=FILE, or FILE.npz
  std::vector<std::string> dims;    // NAME=SIZE
  std::optional<int> threads;
  std::optional<double> timeout;  // In seconds, for each run.
  std::optional<int64_t> memory_limit;
};

enum class Listing { summary, ir, bytecode, dot };

// If any input or size is given, it first reports how far quantizing the weights moves the outputs.
void compile_command(const CallArguments& arguments, const std::string& output);
void run_command(const CallArguments& arguments, const std::optional<std::string>& output);
void inspect_command(const ModelArguments& model, Listing listing);
void explain_command(const ModelArguments& model, const std::optional<std::string>& value, bool as_json);
void bench_command(const CallArguments& arguments, bool profile, const std::optional<std::string>& trace);
// Hands the process over to Python, where ONNX Runtime is installed, and which reads the arguments.
[[noreturn]] void compare_command(const std::vector<char*>& arguments);
// Whether every test passed.
bool test_command(const std::vector<std::string>& folders, bool optimize);
// The values of --shape, --state and --leave-out in `shared` may start with the name of their model.
void serve_command(const std::vector<std::string>& paths, const ModelArguments& shared, const server::Options& options);
void cache_command(bool clear);
void operators_command();

}  // namespace pliant::tools
