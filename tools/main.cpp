#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "session/batch.h"
#include "tools/commands.h"
#include "vm/core/error.h"
#include "vm/core/tensor.h"
#include "vm/run/thread_pool.h"

namespace pliant::tools {
namespace {

constexpr int kDone = 0, kFailed = 1, kWrongUsage = 2;

// An option that may be repeated, with one value each time.
void add_list(CLI::App* command, const char* name, std::vector<std::string>& values, const char* form,
              const char* description) {
  command->add_option(name, values, description)->type_name(form)->allow_extra_args(false);
}

CLI::Option* as_size(CLI::Option* option) {
  const auto to_bytes = [](std::string& text) -> std::string {
    const std::string given = text;
    try {
      return CLI::AsSizeValue(false)(text);
    } catch (const CLI::ValidationError&) {
      return "expected a whole number and perhaps a unit, such as 1536MiB, found " + given;
    }
  };
  return option->transform(CLI::Validator(to_bytes, ""))
      ->check(CLI::Range(int64_t{1}, kMaxElements).description(""))
      ->type_name("SIZE");
}

CLI::Option* as_seconds(CLI::Option* option) {
  const auto problem = [](const std::string& text) {
    const double given = std::strtod(text.c_str(), nullptr);
    return given > 0 && given <= 1e6 ? "" : "expected more than 0 and at most 1000000 seconds, found " + text;
  };
  return option->check(problem)->type_name("SECONDS");
}

void add_unchecked_weights(CLI::App* command, bool& check_weights) {
  command->add_flag_callback(
      "--unchecked-weights", [&check_weights] { check_weights = false; },
      "Start sooner, without the checksum of an executable's weights");
}

void add_no_cache(CLI::App* command, bool& use_cache) {
  command->add_flag_callback(
      "--no-cache", [&use_cache] { use_cache = false; }, "Compile a source model anew, and do not keep the result");
}

void add_no_optimize(CLI::App* command, bool& optimize) {
  command->add_flag_callback(
      "--no-optimize", [&optimize] { optimize = false; },
      "No optional passes and no machine code: slow, but tells a fault of the compiler from one of the model");
}

void add_state(CLI::App* command, bool& stateful, std::vector<std::string>& states, const char* form = "OUTPUT=INPUT") {
  command->add_flag("--stateful", stateful, "Add the state that a stream needs to take a signal in chunks");
  add_list(command, "--state", states, form, "In a stream, this output of one call is this input of the next");
}

void add_weights(CLI::App* command, ModelArguments& model, const char* form = "LAYER") {
  command->add_option("--weights", model.weights, "Round the weights to int8, int4, f16 or bf16, which changes results")
      ->type_name("FORMAT");
  add_list(command, "--leave-out", model.left_out, form, "Do not round this layer's weights. The name may end with *");
}

void add_model(CLI::App* command, ModelArguments& model) {
  command
      ->add_option("MODEL", model.path, "A model of ONNX or PyTorch (.pt2, .pt), the text IR (.pir) or an executable")
      ->required();
  add_list(command, "--shape", model.shapes, "NAME=SIZES",
           "An input's shape, in place of the declared one: x=batch,?,14 (x= is a scalar; x=i64:n has a type too)");
  add_list(command, "--link", model.links, "[NAME=]MODEL",
           "Bind imports to this model, known as NAME or by its file's name, and to its exports");
  add_list(command, "--export", model.exports, "NAME", "Also compile this function of an ONNX model, and export it");
  add_weights(command, model);
  add_no_optimize(command, model.optimize);
}

void add_inputs(CLI::App* command, CallArguments& call) {
  add_list(command, "-i,--input", call.inputs, "NAME=FILE",
           "An input, from .npy, .npz or ONNX .pb; or FILE.npz for several. Others are seeded random");
  add_list(command, "--dim", call.dims, "NAME=SIZE", "A size for random inputs: seq=500, or x:0=4 for axis 0 of x");
}

void add_call(CLI::App* command, CallArguments& call) {
  add_model(command, call.model);
  add_unchecked_weights(command, call.model.check_weights);
  add_no_cache(command, call.model.use_cache);
  add_inputs(command, call);
  command->add_option("--entry", call.model.entry, "Run this export in place of the model")->type_name("NAME");
  command->add_option("--threads", call.threads, "By default, every CPU that the process may use");
  as_seconds(command->add_option("--timeout", call.timeout, "Stop a run that takes longer"));
  as_size(command->add_option("--memory-limit", call.memory_limit, "Stop a run that needs more, such as 512MiB"));
}

void add_serve(CLI::App* command, std::vector<std::string>& paths, ModelArguments& model, server::Options& options) {
  command->add_option("MODEL", paths, "A file, NAME=FILE, or a folder of models in Triton's layout")->required();
  command->add_option("--host", options.host, "The address to listen on")->capture_default_str();
  command->add_option("--port", options.port, "0 takes a free one")->check(CLI::Range(0, 65535))->capture_default_str();
  command->add_option("--grpc-port", options.grpc_port, "Also serve gRPC, on this port")->check(CLI::Range(0, 65535));
  CLI::Option* certificate =
      command->add_option("--tls-cert", options.certificate_file, "Use TLS on both ports, with this certificate chain");
  CLI::Option* key = command->add_option("--tls-key", options.key_file, "The certificate's private key");
  certificate->type_name("FILE")->needs(key);
  key->type_name("FILE")->needs(certificate);
  add_list(command, "--token-file", options.token_files, "FILE",
           "Require one of these bearer tokens, one to a line. PLIANT_TOKEN may hold them instead");
  command->add_flag("--model-control", options.allows_model_control, "Let clients load and unload the folder's models");
  command->add_flag("--auth-by-proxy", options.is_behind_proxy,
                    "Something in front authenticates, so an address other than loopback needs no token");
  add_state(command, model.stateful, model.states, "[MODEL:]OUTPUT=INPUT");
  add_list(command, "--shape", model.shapes, "[MODEL:]NAME=SIZES", "An input's shape, in place of the declared one");
  add_list(command, "--link", model.links, "[NAME=]MODEL", "Bind the imports of all models to this one");
  add_weights(command, model, "[MODEL:]LAYER");
  add_no_optimize(command, model.optimize);
  add_unchecked_weights(command, model.check_weights);
  add_no_cache(command, model.use_cache);
  command->add_flag("--share-weights", "No effect: processes always share the weights of executables");
  const CLI::Range threads(1, kMaxThreads);
  command
      ->add_option("--workers", options.workers, "Threads that run requests, in batches; by default, one for each CPU")
      ->check(threads);
  command->add_option("--threads", options.threads, "Threads that one worker may use")
      ->check(threads)
      ->capture_default_str();

  server::Limits& limits = options.limits;
  const auto count = [&](const char* name, int64_t& value, int64_t least, const char* description) {
    command->add_option(name, value, description)
        ->check(CLI::Range(least, int64_t{1} << 30).description(""))
        ->capture_default_str();
  };
  const auto size = [&](const char* name, int64_t& value, const char* description) {
    as_size(command->add_option(name, value, description))->default_str(fmt::format("{}MiB", value >> 20));
  };
  const auto seconds = [&](const char* name, double& value, const char* description) {
    as_seconds(command->add_option(name, value, description))->capture_default_str();
  };
  count("--max-connections", limits.connections, 1, "Open connections of each port");
  count("--max-queue", limits.queue, 0, "Requests in the server, besides one for each worker");
  command->add_option("--max-batch", limits.batch, "Requests of one model that a worker runs together")
      ->check(CLI::Range(1, static_cast<int>(Batch::kMostItems)))
      ->capture_default_str();
  count("--max-streams", limits.streams, 1, "Open streams");
  size("--max-body", limits.body, "The body of a request");
  size("--max-buffered", limits.buffered, "The bodies of all requests together");
  size("--memory-limit", limits.run_memory, "The memory of one run");
  size("--max-stream-memory", limits.stream_memory, "The state of all streams together");
  seconds("--timeout", limits.timeout, "For a request to arrive, wait and run");
  seconds("--stream-idle", limits.stream_idle, "After which an unused stream expires");
}

int dispatch(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "compare") compare_command({argv + 2, argv + argc});

  CLI::App app("Compiles a model once, for every input shape, and runs it.", "pliant");
  app.set_version_flag("--version", "pliant " PLIANT_VERSION);
  app.require_subcommand(0, 1);

  CallArguments call;
  std::optional<std::string> output;
  std::vector<std::string> paths;
  bool ir = false, bytecode = false, dot = false, json = false, profile = false;

  CLI::App* compile = app.add_subcommand("compile", "Compile a model to an executable file");
  add_model(compile, call.model);
  add_state(compile, call.model.stateful, call.model.states);
  add_inputs(compile, call);
  add_list(compile, "--target", call.model.targets, "NAME",
           "An architecture to make machine code for, x86-64 or aarch64. By default, this machine's");
  compile->footer("With --weights and a sample from -i or --dim, it also reports how far the outputs move.");
  compile->add_option("-o,--output", output, "The file to write")->type_name("FILE.pliant")->required();

  CLI::App* run = app.add_subcommand("run", "Run a model once, and summarize its outputs");
  add_call(run, call);
  run->add_option("-o,--output", output, "Also write the outputs")->type_name("FILE.npz");

  CLI::App* test = app.add_subcommand("test", "Check models against their ONNX backend-test data");
  test->add_option("DIR", paths, "Searched recursively")->required();
  add_no_optimize(test, call.model.optimize);

  CLI::App* inspect = app.add_subcommand("inspect", "Show a model's signature and sizes");
  add_model(inspect, call.model);
  add_state(inspect, call.model.stateful, call.model.states);
  CLI::Option* ir_flag = inspect->add_flag("--ir", ir, "Show the graph IR, after the passes");
  CLI::Option* bytecode_flag = inspect->add_flag("--bytecode", bytecode, "Show the bytecode")->excludes(ir_flag);
  inspect->add_flag("--dot", dot, "Draw the optimized graph, for Graphviz")->excludes(ir_flag, bytecode_flag);

  CLI::App* explain = app.add_subcommand("explain", "Tell where sizes come from, and what a model requires");
  add_model(explain, call.model);
  add_state(explain, call.model.stateful, call.model.states);
  std::optional<std::string> value;
  explain->add_option("VALUE", value, "An input or the result of a node. By default, the outputs");
  explain->add_flag("--json", json, "Write JSON");

  CLI::App* bench = app.add_subcommand("bench", "Time a model");
  add_call(bench, call);
  bench->add_flag("--profile", profile, "Also show the time in each kernel");
  std::optional<std::string> trace;
  bench->add_option("--trace", trace, "Write the kernel calls of one run as a timeline that Perfetto opens")
      ->type_name("FILE");

  app.add_subcommand("compare", "Compare a model's results, speed, start and memory with ONNX Runtime's");

  CLI::App* serve = app.add_subcommand("serve", "Serve models over HTTP and gRPC, with the Open Inference Protocol");
  server::Options serving;
  add_serve(serve, paths, call.model, serving);

  CLI::App* cache = app.add_subcommand("cache", "Show where compiled models are kept, and how much they take");
  CLI::App* clear = cache->add_subcommand("clear", "Remove them all");

  CLI::App* operators =
      app.add_subcommand("operators", "List the operators of ONNX and PyTorch, and which Pliant runs");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }

  if (compile->parsed()) {
    compile_command(call, *output);
  } else if (run->parsed()) {
    run_command(call, output);
  } else if (test->parsed()) {
    return test_command(paths, call.model.optimize) ? kDone : kFailed;
  } else if (inspect->parsed()) {
    inspect_command(call.model, ir         ? Listing::ir
                                : bytecode ? Listing::bytecode
                                : dot      ? Listing::dot
                                           : Listing::summary);
  } else if (explain->parsed()) {
    explain_command(call.model, value, json);
  } else if (bench->parsed()) {
    bench_command(call, profile, trace);
  } else if (serve->parsed()) {
    serve_command(paths, call.model, serving);
  } else if (cache->parsed()) {
    cache_command(clear->parsed());
  } else if (operators->parsed()) {
    operators_command();
  } else {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  return kDone;
}

int fail(const char* message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", message);
  return status;
}

}  // namespace
}  // namespace pliant::tools

int main(int argc, char** argv) {
  using namespace pliant::tools;
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then reported like a full disk.
  try {
    const int status = dispatch(argc, argv);
    return std::fflush(stdout) == 0 ? status : fail("cannot write to the standard output", kFailed);
  } catch (const pliant::Error& error) {
    const int status = fail(error.what(), error.code() == pliant::ErrorCode::usage ? kWrongUsage : kFailed);
    if (error.code() == pliant::ErrorCode::unknown_rank)
      std::fputs("  --shape NAME=SIZE,SIZE,... gives a shape, where each size is a number, a name or ?\n", stderr);
    return status;
  } catch (const std::bad_alloc&) {
    return fail("out of memory", kFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailed);
  }
}
