// A program for ONNX Runtime that knows nothing of Pliant: client MODEL INPUT...
// Each INPUT is a file with a line of sizes and then the elements' bytes. It prints the library's build information,
// and then the outputs as JSON.
#include <onnxruntime_cxx_api.h>

#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <sstream>

namespace {

OrtAllocator* heap() { return Ort::AllocatorWithDefaultOptions(); }

Ort::Value read_input(const char* path, ONNXTensorElementDataType type) {
  std::ifstream file(path, std::ios::binary);
  std::string line;
  std::getline(file, line);
  std::istringstream sizes(line);
  const std::vector<int64_t> shape{std::istream_iterator<int64_t>(sizes), {}};
  Ort::Value value = Ort::Value::CreateTensor(heap(), shape.data(), shape.size(), type);
  file.read(value.GetTensorMutableData<char>(), value.GetTensorSizeInBytes());
  return value;
}

void print_element(const Ort::Value& tensor, ONNXTensorElementDataType type, size_t index) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: std::cout << tensor.GetTensorData<float>()[index]; break;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: std::cout << tensor.GetTensorData<int64_t>()[index]; break;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING: std::cout << std::quoted(tensor.GetStringTensorElement(index)); break;
    default: throw std::runtime_error("expected an output of float, int64 or string");
  }
}

template <typename Print>
void print_list(size_t count, const Print& print_item) {
  std::cout << '[';
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) std::cout << ',';
    print_item(i);
  }
  std::cout << ']';
}

// A sequence is a list of its items, and a map a list of its keys and its values.
void print(const Ort::Value& value) {
  if (!value.IsTensor()) return print_list(value.GetCount(), [&](size_t i) { print(value.GetValue(i, heap())); });
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  std::cout << R"({"shape":)";
  print_list(info.GetDimensionsCount(), [&](size_t axis) { std::cout << info.GetShape()[axis]; });
  std::cout << R"(,"elements":)";
  print_list(info.GetElementCount(), [&](size_t i) { print_element(value, info.GetElementType(), i); });
  std::cout << '}';
}

}  // namespace

int main(int count, char** arguments) try {
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::Session session(environment, arguments[1], Ort::SessionOptions());
  Ort::IoBinding binding(session);
  for (int i = 0; i < count - 2; ++i) {
    const Ort::TypeInfo type = session.GetInputTypeInfo(i);
    binding.BindInput(session.GetInputNameAllocated(i, heap()).get(),
                      read_input(arguments[i + 2], type.GetTensorTypeAndShapeInfo().GetElementType()));
  }
  for (const std::string& name : session.GetOutputNames()) binding.BindOutput(name.c_str(), heap()->Info(heap()));
  session.Run(Ort::RunOptions(), binding);

  const std::vector<Ort::Value> outputs = binding.GetOutputValues();
  std::cout << Ort::GetBuildInfoString() << '\n' << std::setprecision(9);
  print_list(outputs.size(), [&](size_t i) { print(outputs[i]); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
