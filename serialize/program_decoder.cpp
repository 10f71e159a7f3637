#include <program_generated.h>

#include "serialize/program_codec.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

Error unknown(std::string_view what, int number) {
  return {ErrorCode::file, "it uses {} number {}, which this version of Pliant does not know", what, number};
}

DType decode_dtype(int number) {
  if (const auto dtype = dtype_numbered(number)) return *dtype;
  throw unknown("element type", number);
}

std::string_view slice(std::string_view section, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > section.size() || size > section.size() - offset)
    throw Error(ErrorCode::file, "the file is damaged: {} lies outside its section", what);
  if (offset % kAlignment != 0) throw Error(ErrorCode::file, "the file is damaged: {} is not aligned", what);
  return section.substr(offset, size);
}

// The FlatBuffers verifier checks the alignment of a vector's length, but not that of wider elements.
template <typename T>
void check_alignment(const flatbuffers::Vector<T>* items) {
  if (items && items->size() > 0 && reinterpret_cast<uintptr_t>(items->Data()) % alignof(std::remove_pointer_t<T>) != 0)
    throw Error(ErrorCode::file, "the file is damaged: a list is not aligned");
}

template <typename T>
std::vector<T> numbers(const flatbuffers::Vector<T>* items) {
  check_alignment(items);
  return items ? std::vector<T>(items->begin(), items->end()) : std::vector<T>();
}

class Decoder {
 public:
  Decoder(std::string_view code, const SharedBytes& weights) : code_(code), weights_(weights) {}

  Program run(const schema::Program& program) const {
    Program result;
    decode_all(program.functions(), result.functions);
    decode_all(program.kernels(), result.kernels);
    decode_all(program.constants(), result.constants);
    decode_all(program.strings(), result.strings);
    decode_all(program.sites(), result.sites);
    decode_all(program.sources(), result.sources);
    decode_all(program.imports(), result.imports);
    decode_all(program.linked_strings(), result.linked_strings);
    if (program.metadata())
      for (const schema::Metadata* entry : *program.metadata())
        result.metadata.emplace(decode(entry->key()), decode(entry->value()));
    if (result.functions.empty()) throw Error(ErrorCode::file, "the file is damaged: it has no function");
    return result;
  }

 private:
  template <typename Stored, typename T>
  void decode_all(const flatbuffers::Vector<Stored>* items, std::vector<T>& result) const {
    if (!items) return;
    result.reserve(items->size());
    for (const auto* item : *items) result.push_back(decode(item));
  }

  static std::string decode(const flatbuffers::String* text) { return flatbuffers::GetString(text); }

  static Extent decode(const schema::Extent* extent) {
    if (extent->size() < -1 || extent->size() > kMaxElements)
      throw Error(ErrorCode::file, "the file is damaged: a signature has the size {}", extent->size());
    return {.size = extent->size(), .name = decode(extent->name())};
  }

  Port decode(const schema::Port* port) const {
    Port result{.name = decode(port->name()),
                .dtype = decode_dtype(port->dtype()),
                .is_sequence = port->is_sequence(),
                .is_optional = port->is_optional(),
                .default_value = port->default_value()};
    if (port->shape()) {
      if (port->shape()->size() > kMaxRank)
        throw Error(ErrorCode::file, "the file is damaged: a signature has rank {}", port->shape()->size());
      decode_all(port->shape(), result.shape.emplace());
    }
    if (const auto keys = port->key_dtype()) {
      result.key_dtype = decode_dtype(*keys);
      if (!result.shape || result.shape->size() != 1)
        throw Error(ErrorCode::file, "the file is damaged: a map does not have one size");
    }
    return result;
  }

  Function decode(const schema::Function* function) const {
    Function result{.name = decode(function->name()),
                    .integers = numbers(function->integers()),
                    .addresses = numbers(function->addresses()),
                    .register_count = function->register_count(),
                    .object_count = function->object_count(),
                    .block_count = function->block_count(),
                    .code = numbers(function->code()),
                    .exported_as = decode(function->exported_as()),
                    .string_table = function->string_table(),
                    .memory = decode(function->memory())};
    decode_all(function->inputs(), result.inputs);
    decode_all(function->outputs(), result.outputs);
    decode_all(function->states(), result.states);
    if (const schema::WeightsMark* mark = function->weights_mark())
      result.weights_mark = {.basis = mark->basis(), .digest = mark->digest()};
    if (const schema::Timing* timing = function->timing())
      result.timing = {numbers(timing->input_axes()), numbers(timing->output_axes()), timing->delay(), timing->end()};
    return result;
  }

  static StatePair decode(const schema::StatePair* pair) {
    StatePair result{.output = pair->output(), .input = pair->input()};
    if (const schema::CachePorts* cache = pair->cache())
      result.cache = {.axis = cache->axis(), .buffer = cache->buffer(), .length = cache->length()};
    return result;
  }

  Import decode(const schema::Import* import) const {
    Import result{
        .name = decode(import->name()), .attribute_count = import->attribute_count(), .function = import->function()};
    decode_all(import->inputs(), result.inputs);
    decode_all(import->outputs(), result.outputs);
    return result;
  }

  std::vector<std::string> decode(const schema::Strings* strings) const {
    std::vector<std::string> result;
    decode_all(strings->texts(), result);
    return result;
  }

  static Step decode(const schema::Step* step) {
    if (step->operation() >= std::size(kOperations)) throw unknown("kernel operation", step->operation());
    return {.operation = static_cast<Operation>(step->operation()),
            .type = decode_dtype(step->type()),
            .operands = {step->a(), step->b(), step->c()},
            .immediate = step->immediate()};
  }

  MachineCode decode(const schema::MachineCode* code) const {
    const std::string_view bytes = slice(code_, code->offset(), code->size(), "a kernel's machine code");
    if (bytes.empty()) throw Error(ErrorCode::file, "the file is damaged: a kernel's machine code is empty");
    return {
        .target = kTargetsByNumber[code->isa()], .convention = code->convention(), .bytes{bytes.begin(), bytes.end()}};
  }

  Kernel decode(const schema::Kernel* kernel) const {
    Kernel result{.name = decode(kernel->name()), .argument_count = kernel->argument_count()};
    check_alignment(kernel->steps());
    decode_all(kernel->steps(), result.description.steps);
    if (kernel->code() == nullptr) return result;
    for (const schema::MachineCode* code : *kernel->code()) {
      // Code for a later target is one more way to run the description, and not the only one.
      if (code->isa() < std::size(kTargetsByNumber)) result.code.push_back(decode(code));
    }
    return result;
  }

  Tensor decode(const schema::Constant* constant) const {
    const DType dtype = decode_dtype(constant->dtype());
    if (dtype == DType::string) throw Error(ErrorCode::file, "the file is damaged: a constant holds strings");
    const std::vector<int64_t> shape = numbers(constant->shape());
    int64_t count = 0;
    try {
      count = count_elements(shape);
    } catch (const Error& error) {
      throw Error(ErrorCode::file, "the file is damaged: a constant's {}", error.what());
    }
    const std::string_view bytes = slice(weights_.view, constant->offset(), count * size_of(dtype), "a constant");
    return Tensor::borrow(dtype, shape, static_cast<const void*>(bytes.begin()), weights_.owner);
  }

  static Site decode(const schema::Site* site) {
    return {.sources = numbers(site->sources()), .message = decode(site->message())};
  }

  std::string_view code_;
  const SharedBytes& weights_;
};

bool is_well_formed(const uint8_t* data, size_t size) {
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  flatbuffers::Verifier::Options options;
  options.max_tables = size;  // The default would refuse a large model.
  flatbuffers::Verifier verifier(data, size, options);
  return schema::VerifyProgramBuffer(verifier);
}

}  // namespace

Program decode_program(std::string_view flatbuffer, std::string_view code, const SharedBytes& weights) {
  const auto* data = reinterpret_cast<const uint8_t*>(flatbuffer.begin());
  if (!is_well_formed(data, flatbuffer.size()))
    throw Error(ErrorCode::file, "the file is damaged: its program is malformed");
  return Decoder(code, weights).run(*schema::GetProgram(data));
}

}  // namespace pliant
