// Runs executables for emulator.py, which describes the messages. One process serves many tests, so that an emulator
// translates the runtime only once.
#include <cstdio>
#include <cstdlib>

#include "serialize/stream_state.h"
#include "session/linking.h"
#include "session/options.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int64_t kNone = -1, kSequence = -2;

void read_bytes(void* to, size_t size) {
  if (size > 0 && std::fread(to, size, 1, stdin) != 1) std::exit(0);
}
int64_t read_number() {
  int64_t number = 0;
  read_bytes(&number, sizeof(number));
  return number;
}
std::string read_text() {
  std::string text(read_number(), '\0');
  read_bytes(text.data(), text.size());
  return text;
}

std::vector<Datum> read_data();

Datum read_datum() {
  const int64_t kind = read_number();
  if (kind == kNone) return None();
  if (kind == kSequence) {
    Sequence sequence;
    for (const Datum& item : read_data()) sequence.edit().push_back(std::get<Tensor>(item));
    return sequence;
  }
  std::vector<int64_t> shape(read_number());
  for (int64_t& size : shape) size = read_number();
  Tensor tensor = Tensor::allocate(static_cast<DType>(kind), shape);
  if (tensor.dtype() != DType::string) {
    read_bytes(tensor.data(), tensor.byte_size());
    return tensor;
  }
  for (std::string& text : tensor.elements<std::string>()) text = read_text();
  return tensor;
}

std::vector<Datum> read_data() {
  std::vector<Datum> data(read_number());
  for (Datum& datum : data) datum = read_datum();
  return data;
}

void write_number(int64_t number) { std::fwrite(&number, sizeof(number), 1, stdout); }
void write_text(std::string_view text) {
  write_number(std::ssize(text));
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void write_tensor(const Tensor& tensor) {
  write_number(static_cast<int64_t>(tensor.dtype()));
  write_number(std::ssize(tensor.shape()));
  for (const int64_t size : tensor.shape()) write_number(size);
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.elements<std::string>()) write_text(text);
  } else if (tensor.size() > 0) {
    std::fwrite(tensor.data(), 1, tensor.byte_size(), stdout);
  }
}

void write_data(const std::vector<Datum>& data) {
  write_number(std::ssize(data));
  for (const Datum& datum : data) {
    if (const auto* tensor = std::get_if<Tensor>(&datum)) {
      write_tensor(*tensor);
    } else if (const auto* sequence = std::get_if<Sequence>(&datum)) {
      write_number(kSequence);
      write_number(std::ssize(sequence->items()));
      for (const Tensor& item : sequence->items()) write_tensor(item);
    } else {
      write_number(kNone);
    }
  }
}

[[noreturn]] void serve() {
  const ContextOptions options = context_options(2, std::nullopt);
  std::shared_ptr<const Executable> executable;
  for (;; std::fflush(stdout)) {
    const std::string path = read_text();
    const bool is_stream = read_number() != 0;
    std::string state = read_text(), failure;
    std::vector<Datum> data = read_data();
    try {
      if (!path.empty()) {
        const ModelSource source{std::filesystem::path(path)};
        executable = bind_model(source, load_executable(source, true), {}, {});
      }
      Context context(executable, options);
      if (is_stream) {
        Stream stream(executable);
        if (!state.empty()) restore_state(stream, state);
        data = stream.run(context, data);
        state = save_state(stream);
      } else {
        data = context.run(data);
      }
    } catch (const Error& error) {
      failure = error.what();
    }
    write_text(failure);
    write_text(state);
    write_data(data);
  }
}

}  // namespace
}  // namespace pliant

int main() try { pliant::serve(); } catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
