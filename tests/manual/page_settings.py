"""The models, arrays and names that each page talks about. A page that needs none has no entry."""

import importlib.metadata
import io
import json
import re
import shlex
import tomllib

import numpy as np
import onnx
import yaml
from manual_pages import ROOT, blocks
from page_reader import Setting, assert_prints_its_comments, assert_shows


def model(graph, **initializers):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]> model {graph}')
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in initializers.items())
    return proto.SerializeToString()


def ones(*shape):
    return np.ones(shape, np.float32)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def tensor(array):
    return onnx.numpy_helper.from_array(array).SerializeToString()


SQUASH = model("(float[seq, batch, 100] x) => (float[seq, batch, 100] y) { y = Tanh(x) }")
SCALED = model("(float[n] x) => (float[n] y) { y = com.example.Scale<alpha = 3.0>(x) }")
BIDIRECTIONAL = model(
    '(float[seq, 1, 2] x) => (y) { [encoder] y = GRU<hidden_size = 1, direction = "bidirectional">(x, w, r) }',
    w=ones(2, 3, 2),
    r=ones(2, 3, 1),
)
AMPLIFIER = model(
    "(float[samples, 1, 1] x) => (y) { y = GRU<hidden_size = 1>(x, w, r) }", w=ones(1, 3, 1), r=ones(1, 3, 1)
)
# It has the ports of Silero VAD.
DETECTOR = model("""(float[1, n] input, float[1, 1] state, int64 sr) => (float[1, 1] output, float[1, 1] stateN) {
    output = ReduceMax(input)
    stateN = Add(state, output)
}""")
SILERO = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")


def decoder():
    """It has the caches of distilgpt2."""
    parts = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    pasts = ", ".join(f'float[1, past, 2] "past_key_values.{part}"' for part in parts)
    presents = ", ".join(f'float[1, ?, 2] "present.{part}"' for part in parts)
    nodes = "\n".join(f'"present.{part}" = Concat<axis = 1>("past_key_values.{part}", x)' for part in parts)
    return model(f"(float[1, n, 2] x, {pasts}) => (float[1, n, 2] y, {presents}) {{ y = Neg(x) {nodes} }}")


def traced(steps=24):
    cell = "x{0} = Gather(x, i{0})  p{0} = MatMul(h{0}, w)  s{0} = Add(p{0}, x{0})  h{1} = Tanh(s{0})"
    nodes = "\n".join(cell.format(step, step + 1) for step in range(steps))
    indices = {f"i{step}": np.array(step) for step in range(steps)}
    return model(f"(float[{steps}, n, 4] x, float[n, 4] h0) => (h{steps}) {{ {nodes} }}", w=ones(4, 4), **indices)


def classifier():
    """Gives it with a sample. Its last layer has outliers, which quantizing suffers from."""
    first, head, x = (np.random.default_rng(0).standard_normal((n, 128), np.float32) for n in (128, 128, 8))
    head[::32] *= 5
    graph = '(float[n, 128] x) => (y) { ["encoder/0/dense"] p = MatMul(x, u)  h = Relu(p)  [head] y = MatMul(h, v) }'
    return {"model.onnx": model(graph, u=first, v=head), "x.npy": npy(x[:, ::-1].copy())}


# Checks for the blocks that are not run as they stand.


def output_of(command, status=0):
    return lambda reader, block: assert_shows(reader.shell(command, status), block.text)


def followed_by(assertions):
    """Python, whose results are then checked."""

    def check(reader, block):
        reader.read_python(block)
        reader.python(assertions)

    return check


def framed(program):
    """A fragment of C or C++, as BLOCK of a program that ends with 0. PREVIOUS is the block before it."""

    def check(reader, block):
        source = program.replace("PREVIOUS", reader.earlier[-1].text).replace("BLOCK", block.text)
        output = reader.compile_and_run(block.language, (C_START if block.language == "c" else "") + source)
        assert_prints_its_comments(output, block.text)

    return check


def diagram_of_folders(reader, block):
    for folder in re.findall(r"──(\w+)──", block.text):
        assert (ROOT / folder).is_dir()


def layout_of_a_case(reader, block):
    for line in block.text.splitlines():
        if found := re.match(r"(\S+) +optional: (.*)", line):
            reader.write(*found.groups())
        assert (reader.folder / line.split()[0]).exists()
    assert_shows(reader.shell("pliant test case"), "1 passed, 0 failed")


def dockerfile(reader, block):
    """No image is built. `./dev test wheel` installs the wheel, and the manifest starts the entry point."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"FROM python:{project['requires-python'].removeprefix('>=')}" in block.text
    assert f"COPY {project['name']}-*.whl" in block.text
    assert entry_point(block)[0] in project["scripts"]


def entry_point(dockerfile):
    return json.loads(re.search(r"ENTRYPOINT (.*)", dockerfile.text)[1])


def kserve_manifest(reader, block):
    """Starts the container's command as KServe would, but for its address, and asks its probe."""
    documents = {document["kind"]: document for document in yaml.safe_load_all(block.text)}
    (container,) = documents["ServingRuntime"]["spec"]["containers"]
    name = documents["InferenceService"]["metadata"]["name"]
    probe = container["readinessProbe"]["httpGet"]
    assert f"--port={probe['port']}" in container["args"]
    arguments = [word.replace("/mnt/", "").replace("{{.Name}}", name) for word in container["args"]]
    reader.shell(f"mkdir models && pliant compile model.onnx -o models/{name}.pliant")
    image = next(earlier for earlier in reader.earlier if earlier.language == "dockerfile")
    reader.serve(shlex.join(entry_point(image) + arguments))
    reader.shell(f"curl localhost:8000{probe['path']}")


C_START = """
#include <pliant.h>
#include <stdbool.h>
#include <stdlib.h>
static void check(pliant_status status) { if (status != PLIANT_OK) exit(1); }
#define TENSOR(elements, code, bits, rank, sizes) {elements, {kDLCPU, 0}, rank, {code, bits, 1}, sizes, NULL, 0}
"""

C_STREAM = """int main(void) {
  pliant_model* model;
  pliant_context* context;
  check(pliant_model_load("detector.pliant", 0, &model));
  check(pliant_context_create(model, NULL, 0, &context));
  float chunk[] = {1, 2};
  int64_t shape[] = {1, 2}, rate = 16000;
  DLTensor inputs[] = {TENSOR(chunk, kDLFloat, 32, 2, shape), TENSOR(&rate, kDLInt, 64, 0, NULL)}, outputs[1];
  BLOCK
  return *(const float*)outputs[0].data != 2;
}"""

CPP_STREAM = """#include <pliant.hpp>
int main() {
  pliant::Model model("detector.pliant");
  pliant::Context context(model);
  const float samples[] = {1, 2};
  const int64_t hertz = 16000;
  const pliant::Tensor chunk{samples, {1, 2}}, rate{&hertz, {}};
  BLOCK
  return outputs[0].data<float>()[0] != 2;
}"""


def with_context(executable, before="", after=""):
    """A fragment of C that has `model` and `context`."""
    return framed(f"""#include <stdio.h>
int main(void) {{
  pliant_model* model;
  pliant_context* context;
  check(pliant_model_load("{executable}", 0, &model));
  check(pliant_context_create(model, NULL, 0, &context));
  {before} BLOCK {after}
}}""")


C_SUMS_INPUT = """float x[] = {0, 0, 1, 1};
int64_t shape[] = {2, 2};
DLTensor input = TENSOR(x, kDLFloat, 32, 2, shape), outputs[2];
"""

C_VALUE_FUNCTION = """BLOCK
int main(void) {
  pliant_context* context;
  pliant_value *text, *bytes;
  DLTensor result;
  check(pliant_context_create(load_with_length(), NULL, 0, &context));
  check(pliant_value_create_strings(&(pliant_string){"a\\0b", 3}, 1, 0, NULL, &text));
  check(pliant_run_values(context, &text, 1, &bytes, 1));
  check(pliant_value_tensor(bytes, &result));
  return *(const int64_t*)result.data != 3;
}"""

C_HOST_FUNCTION = """BLOCK
int main(void) {
  pliant_linker* linker;
  pliant_model* model;
  pliant_context* context;
  check(pliant_linker_create(&linker));
  check(pliant_linker_add_function(linker, "com.example.Scale", scale, NULL));
  check(pliant_linker_load(linker, "scaled.pliant", NULL, 0, &model));
  check(pliant_context_create(model, NULL, 0, &context));
  float x[] = {1, 2};
  int64_t size = 2;
  DLTensor input = TENSOR(x, kDLFloat, 32, 1, &size), output;
  check(pliant_run(context, &input, 1, &output, 1));
  return ((const float*)output.data)[1] != 6;
}"""

C_LINKER = "PREVIOUS int main(void) { pliant_model* model; BLOCK pliant_model_free(model); }"

ORT_FOLDER = ROOT / "build/dev/lib/onnxruntime"
ORT_HEADERS = shlex.quote(str(ROOT / "build/onnxruntime/include/onnxruntime/core/session"))
ORT_PROGRAM = """#include <onnxruntime_c_api.h>
#include <stdio.h>
int main(int count, char** arguments) {
  const OrtApi* api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env;
  OrtSession* session;
  puts(api->GetBuildInfoString());
  return api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env) || api->CreateSession(env, arguments[1], NULL, &session);
}"""

SETTINGS = {
    "README.md": Setting(
        files={"model.onnx": SQUASH, "x.npy": npy(ones(5, 2, 100))},
        python="import numpy as np; x = np.load('x.npy')",
    ),
    "architecture.md": Setting(special={"──frontends──": diagram_of_folders}),
    "c-api.md": Setting(
        files={
            "main.c": next(block.text for block in blocks(ROOT / "docs/c-api.md") if block.language == "c"),
            "server.cpp": "#include <pliant.h>\nint main() { pliant_model_free(nullptr); }",
            "detector.onnx": DETECTOR,
            "model.onnx": SQUASH,
        },
        shell="pliant compile detector.onnx -o detector.pliant",
        special={
            "pliant_context_take_output": with_context(
                "sums.pliant", C_SUMS_INPUT + "check(pliant_run(context, &input, 1, outputs, 2));"
            ),
            "pliant_value_create_sequence": with_context("append.pliant"),
            "pliant_value_borrow_tensor": with_context("sums.pliant"),
            "pliant_stream_create": framed(C_STREAM),
            "pliant::Stream": framed(CPP_STREAM),
            "pliant_linker_add_value_function": framed(C_VALUE_FUNCTION),
            "pliant_cancellation_set": with_context(
                "sums.pliant",
                C_SUMS_INPUT,
                "return pliant_run(limited, &input, 1, outputs, 2) != PLIANT_ERROR_CANCELLED;",
            ),
        },
    ),
    "cache.md": Setting(files={"model.onnx": SQUASH}),
    "command-line.md": Setting(
        files={
            "case/model.onnx": SQUASH,
            "case/test_data_set_0/input_0.pb": tensor(ones(1, 1, 100)),
            "case/test_data_set_0/output_0.pb": tensor(np.tanh(ones(1, 1, 100))),
        },
        special={"case/model.onnx": layout_of_a_case},
    ),
    "explain.md": Setting(
        files={"model.onnx": model("(float[batch, 8] x) => (y) { p = MatMul(x, w)  y = Softmax(p) }", w=ones(8, 20))},
    ),
    "extending.md": Setting(prints=[r"PASSED +\] [1-9]"]),
    "getting-started.md": Setting(
        prints=[*map(re.escape, ["f32[seq, batch, 32]", "f32[500, 1, 2, 64]", "f32[5, 1, 5, 64]"])]
    ),
    "large-graphs.md": Setting(files={"traced.onnx": traced()}, prints=["= loop"]),
    "modules.md": Setting(
        files={"scaled.onnx": SCALED},
        shell="pliant compile scaled.onnx -o scaled.pliant",
        prints=[r"rnn\.Cell"],
        special={"pliant_call_output": framed(C_HOST_FUNCTION), "pliant_linker_create": framed(C_LINKER)},
    ),
    "onnxruntime-c.md": Setting(
        # The link stands for the installation of the compiler, which is a long command.
        files={"model.onnx": SQUASH, "program.c": ORT_PROGRAM, "pliant/lib/pliant-onnxruntime": ORT_FOLDER},
        shell=f"cc program.c -I {ORT_HEADERS} -L build/dev/lib/onnxruntime -lonnxruntime -Wl,--allow-shlib-undefined"
        " -o program",
        prints=["Pliant"],
    ),
    "onnxruntime.md": Setting(
        files={"model.onnx": SQUASH, "program.py": "import onnxruntime; print(onnxruntime.get_build_info())"},
        python="import numpy as np; x = np.ones((5, 2, 100), np.float32)",
        prints=["standing in for ONNX Runtime", "agrees +y"],
        special=dict.fromkeys(["(y,) = ", "run_with_iobinding"], followed_by("assert np.allclose(y, np.tanh(x))")),
    ),
    "python.md": Setting(
        files={"silero_vad.onnx": SILERO}, python="import numpy; chunks = numpy.zeros((2, 1, 576), 'f')"
    ),
    "quantization.md": Setting(files=classifier()),
    "real-time.md": Setting(files={"amplifier.onnx": AMPLIFIER}, prints=["worst block: "]),
    "server.md": Setting(
        files={"model.onnx": SQUASH},
        special={"ENTRYPOINT": dockerfile, "kind: ServingRuntime": kserve_manifest},
    ),
    "streams.md": Setting(files={"distilgpt2.onnx": decoder(), "model.onnx": BIDIRECTIONAL}),
}
