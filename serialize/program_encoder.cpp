#include <program_generated.h>

#include "serialize/program_codec.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

using flatbuffers::Offset;

// Every child is built in a statement of its own: the order of a call's arguments would differ between compilers,
// and the bytes with it.
class Encoder {
 public:
  EncodedProgram run(const Program& program) && {
    const auto functions = encode_all(program.functions);
    const auto kernels = encode_all(program.kernels);
    const auto constants = encode_all(program.constants);
    const auto strings = encode_all(program.strings);
    const auto sites = encode_all(program.sites);
    const auto sources = encode_all(program.sources);
    const auto metadata = encode_all(program.metadata);
    const auto imports = encode_all(program.imports);
    const auto linked_strings = encode_all(program.linked_strings);
    builder_.Finish(schema::CreateProgram(builder_, functions, kernels, constants, strings, sites, sources, metadata,
                                          imports, linked_strings));
    result_.flatbuffer.assign(reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize());
    return std::move(result_);
  }

 private:
  Offset<flatbuffers::String> encode(const std::string& text) { return builder_.CreateString(text); }

  Offset<schema::Extent> encode(const Extent& extent) {
    return schema::CreateExtent(builder_, extent.size, encode(extent.name));
  }

  Offset<schema::StatePair> encode(const StatePair& pair) {
    if (!pair.cache) return schema::CreateStatePair(builder_, pair.output, pair.input);
    const schema::CachePorts cache(pair.cache->axis, pair.cache->buffer, pair.cache->length);
    return schema::CreateStatePair(builder_, pair.output, pair.input, &cache);
  }

  Offset<schema::Port> encode(const Port& port);
  Offset<schema::Function> encode(const Function& function);
  Offset<schema::Import> encode(const Import& import);
  Offset<schema::Strings> encode(const std::vector<std::string>& texts);
  Offset<schema::Kernel> encode(const Kernel& kernel);

  Offset<schema::MachineCode> encode(const MachineCode& code) {
    const Target* known = std::ranges::find(kTargetsByNumber, code.target);
    ensure(known != std::end(kTargetsByNumber), "the file format has a number for each target that code is made for");
    const uint64_t offset = result_.code.append(code.bytes.data(), code.bytes.size());
    return schema::CreateMachineCode(builder_, static_cast<uint8_t>(known - kTargetsByNumber), code.convention, offset,
                                     code.bytes.size());
  }

  Offset<schema::Constant> encode(const Tensor& constant) {
    const uint64_t offset = result_.weights.append(constant.data(), constant.byte_size());
    const auto shape = builder_.CreateVector(constant.shape().data(), constant.rank());
    return schema::CreateConstant(builder_, static_cast<uint8_t>(constant.dtype()), shape, offset);
  }

  Offset<schema::Site> encode(const Site& site) {
    const auto sources = builder_.CreateVector(site.sources);
    return schema::CreateSite(builder_, sources, encode(site.message));
  }

  Offset<schema::Metadata> encode(const std::pair<const std::string, std::string>& entry) {
    const auto key = encode(entry.first);
    return schema::CreateMetadata(builder_, key, encode(entry.second));
  }

  template <typename Items>
  auto encode_all(const Items& items) -> Offset<flatbuffers::Vector<decltype(encode(*items.begin()))>> {
    std::vector<decltype(encode(*items.begin()))> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) offsets.push_back(encode(item));
    return builder_.CreateVector(offsets);
  }

  flatbuffers::FlatBufferBuilder builder_;
  EncodedProgram result_;
};

Offset<schema::Port> Encoder::encode(const Port& port) {
  const auto name = encode(port.name);
  const auto shape = port.shape ? encode_all(*port.shape) : 0;
  const auto keys = port.key_dtype ? std::optional(static_cast<uint8_t>(*port.key_dtype)) : std::nullopt;
  return schema::CreatePort(builder_, name, static_cast<uint8_t>(port.dtype), shape, port.is_sequence, port.is_optional,
                            port.default_value, keys);
}

Offset<schema::Function> Encoder::encode(const Function& function) {
  const auto name = encode(function.name);
  const auto inputs = encode_all(function.inputs);
  const auto outputs = encode_all(function.outputs);
  const auto integers = builder_.CreateVector(function.integers);
  const auto addresses = builder_.CreateVector(function.addresses);
  const auto code = builder_.CreateVector(function.code);
  const auto exported_as = encode(function.exported_as);
  const auto memory = encode(function.memory);
  const auto states = encode_all(function.states);
  std::optional<schema::WeightsMark> mark;
  if (function.weights_mark) mark.emplace(function.weights_mark->basis, function.weights_mark->digest);
  Offset<schema::Timing> timing;
  if (const std::optional<Timing>& own = function.timing)
    timing = schema::CreateTimingDirect(builder_, &own->input_axes, &own->output_axes, own->delay, own->end);
  return schema::CreateFunction(builder_, name, inputs, outputs, integers, addresses, function.register_count,
                                function.object_count, function.block_count, code, exported_as, function.string_table,
                                memory, states, mark ? &*mark : nullptr, timing);
}

Offset<schema::Import> Encoder::encode(const Import& import) {
  const auto name = encode(import.name);
  const auto inputs = encode_all(import.inputs);
  const auto outputs = encode_all(import.outputs);
  return schema::CreateImport(builder_, name, inputs, outputs, import.attribute_count, import.function);
}

Offset<schema::Strings> Encoder::encode(const std::vector<std::string>& texts) {
  return schema::CreateStrings(builder_, encode_all(texts));
}

Offset<schema::Kernel> Encoder::encode(const Kernel& kernel) {
  std::vector<schema::Step> description;
  description.reserve(kernel.description.steps.size());
  for (const Step& step : kernel.description.steps)
    description.emplace_back(step.immediate, step.operands[0], step.operands[1], step.operands[2],
                             static_cast<uint16_t>(step.operation), static_cast<uint16_t>(step.type));
  const auto name = encode(kernel.name);
  const auto steps = builder_.CreateVectorOfStructs(description);
  const auto code = encode_all(kernel.code);
  return schema::CreateKernel(builder_, name, kernel.argument_count, steps, code);
}

}  // namespace

EncodedProgram encode_program(const Program& program) { return Encoder().run(program); }

}  // namespace pliant
