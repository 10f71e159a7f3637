#include "compiler/stateful/stream_state.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/window.h"
#include "compiler/stateful/model_ports.h"

namespace pliant::stateful {
namespace {

// Copying a shorter history in each call costs less than looking after a buffer.
constexpr int64_t kFewestBufferedFrames = 32, kFewestBufferedBytes = 8 << 10;

Value start_of(Builder& b, Value tensor, const Dims& shape, int64_t axis = 0, const Dim& offset = 0) {
  return b.map(shape, [&](const Dims& i) { return tensor[offset == 0 ? i : replaced(i, axis, i[axis] + offset)]; });
}

// A convolution reads its operand through a reshape that mostly only adds axes of size 1. Without that reshape, what
// computes the chunk can write it straight behind its history.
Value without_reshape(Builder& b, Value chunk) {
  if (!is_op(chunk, Op::view) || !is_op(chunk.node()->operands[0], Op::reshape)) return chunk;
  const Value flat = chunk.node()->operands[0], from = flat.node()->operands[0];
  const auto long_sizes = [](Dims shape) { return std::erase(shape, Dim(1)), shape; };
  Dims own;
  for (const Dim& size : chunk.shape()) own.push_back(b.module().dims.index(std::ssize(own), size));
  const std::optional<Dims> read = plain_index_of(chunk.node()->body[0]);
  if (!read || flat_position(flat.shape(), *read) != flat_position(chunk.shape(), own) ||
      long_sizes(from.shape()) != long_sizes(chunk.shape()))
    return chunk;
  return b.map(chunk.shape(), [&](const Dims& i) {
    Dims index;
    int64_t axis = 0;
    for (const Dim& size : from.shape()) {
      while (size != 1 && chunk.dim(axis) == 1) ++axis;
      index.push_back(size == 1 ? 0 : i[axis++]);
    }
    return from[index];
  });
}

Type optional_of(Type type) {
  type.is_optional = true;
  return type;
}

}  // namespace

Value StreamState::add_pair(const Type& type, Part part) {
  const std::string own = fmt::to_string(pairs.size());
  pairs.push_back({.input = static_cast<uint32_t>(module_.functions.front().input_names.size())});
  parts.push_back(std::move(part));
  return add_input(module_, "state." + own, optional_of(type.pattern()));
}

std::string StreamState::last_name() const { return module_.functions.front().input_names[pairs.back().input]; }

void StreamState::pass_on(Value next) {
  const std::string name = last_name();
  pairs.back().output = module_.functions.front().output_names.size();
  add_output(module_, "next_" + name.substr(0, name.find_last_not_of('_') + 1), next);
}

void StreamState::require_sizes(Builder& b, Value state, const Dims& shape, int64_t free_axis) const {
  for (int64_t axis = 0; axis < state.rank(); ++axis)
    if (axis != free_axis)
      b.require_equal(
          state.dim(axis), shape[axis],
          fmt::format("the state {} has size {{}} on axis {}, but this input needs {{}}", last_name(), axis));
}

Value StreamState::given_or(Builder& b, Value first, std::string meaning) {
  const Value given = add_pair(first.type(), {format_as(first.type()), std::move(meaning)});
  const auto resumed = [&] {
    const Value state = b.unwrap(given);
    require_sizes(b, state, first.shape());
    return Values{start_of(b, state, first.shape())};
  };
  return b.branch(b.present(given), resumed, [&] { return Values{first}; })[0];
}

Value StreamState::hold(Builder& b, Value first, std::string meaning) {
  const Value held = given_or(b, first, std::move(meaning));
  pass_on(held);
  return held;
}

void StreamState::resume(Builder& b, Node& loop) {
  for (size_t i = 0; i < carried_count(loop); ++i) {
    loop.operands[i] = given_or(b, loop.operands[i], "carried by " + module_.sources[loop.source]);
    pass_on(loop.results[i]);
  }
}

void StreamState::carry(Builder& b, const Dims& shape, const Expr& first, std::string meaning,
                        const std::function<Value(Value)>& advance) {
  const Type type = Type::tensor(first.type(), shape);
  const Value given = add_pair(type, {format_as(type), std::move(meaning)});
  const Value state = b.branch(
      b.present(given), [&] { return Values{b.unwrap(given)}; }, [&] { return Values{fill(b, shape, first)}; })[0];
  require_sizes(b, state, shape);
  pass_on(advance(start_of(b, state, shape)));
}

void StreamState::count_frames(Builder& b, const std::function<Dim(Value)>& advance) {
  pairs.push_back({.input = static_cast<uint32_t>(module_.functions.front().input_names.size())});
  const Value before = add_input_that_is_zero(module_, "state.frames", DType::i64);
  parts.push_back({format_as(before.type()), "the number of input frames so far"});
  pass_on(b.scalars(DType::i64, {}, {advance(before)}));
}

Value StreamState::with_history(Builder& b, Value chunk, int64_t axis, int64_t count) {
  chunk = without_reshape(b, chunk);
  const Dims shape = replaced(chunk.shape(), axis, count);
  const Dim added = chunk.dim(axis);
  const std::string meaning = fmt::format(
      "the last {} before {}", count == 1 ? "frame" : fmt::format("{} frames", count), module_.sources[b.source()]);
  int64_t bytes = size_of(chunk.dtype());
  for (const Dim& size : shape) bytes = saturating::mul(bytes, size.constant().value_or(1));
  if (count < kFewestBufferedFrames || bytes < kFewestBufferedBytes || chunk.dtype() == DType::string) {
    Value window;
    carry(b, shape, constant_bits(chunk.dtype(), 0), meaning, [&](Value before) {
      window = b.concat({before, chunk}, axis);
      return start_of(b, window, shape, axis, added);
    });
    return window;
  }

  Buffer buffer =
      take_buffer(b, chunk, axis, count, {format_as(Type::tensor(chunk.dtype(), shape)), meaning + ", in a buffer"});
  b.require(less_equal(count, buffer.filled), fmt::format("the state {} has {{}} frames, but needs {{}}", last_name()),
            {buffer.filled, count});
  // A full buffer is left as it is, for the sake of forks and of a call that fails.
  const Dim fits = less_equal(buffer.filled + added, buffer.tensor.dim(axis));
  const auto moved = [&] { return Values{start_of(b, buffer.tensor, shape, axis, buffer.filled - count)}; };
  buffer.tensor = b.branch(fits, [&] { return Values{buffer.tensor}; }, moved)[0];
  buffer.filled = select(fits, buffer.filled, count);
  const Value all = append(b, buffer, chunk, axis, select(fits, 0, count + max(4 * added, count)));
  return start_of(b, all, replaced(shape, axis, count + added), axis, buffer.filled - count);
}

Value StreamState::with_whole_past(Builder& b, Value chunk, int64_t axis, const Dim& count, int64_t zeros) {
  const Type type = Type::tensor(chunk.dtype(), replaced(chunk.shape(), axis, module_.dims.size_symbol("frames")));
  Buffer buffer =
      take_buffer(b, chunk, axis, zeros, {format_as(type), "all the frames before " + module_.sources[b.source()]});
  b.require_equal(buffer.filled, count, fmt::format("the state {} has {{}} frames, but {{}} have passed", last_name()));
  buffer.filled = count;
  whole_pasts.emplace_back(pairs.back().input, axis);
  const Dim total = count + chunk.dim(axis);
  return start_of(b, append(b, buffer, chunk, axis, total), replaced(chunk.shape(), axis, total));
}

// As for any cache, the state itself serves as a buffer that is full if no stream lends one.
StreamState::Buffer StreamState::take_buffer(Builder& b, Value chunk, int64_t axis, int64_t zeros, Part part) {
  const Type type = Type::tensor(chunk.dtype(), replaced(chunk.shape(), axis, module_.dims.size_symbol()));
  const Value given = add_pair(type, std::move(part));
  pairs.back().cache = {.axis = static_cast<uint32_t>(axis),
                        .buffer = static_cast<uint32_t>(module_.functions.front().input_names.size())};
  const Value lent = add_input(module_, last_name() + ".buffer", given.type());
  const auto either_of = [&](const Dim& is_given, Value optional, const std::function<Value()>& otherwise) {
    return b.branch(is_given, [&] { return Values{b.unwrap(optional)}; }, [&] { return Values{otherwise()}; })[0];
  };
  const Value past = either_of(b.present(given), given, [&] {
    return fill(b, replaced(chunk.shape(), axis, zeros), constant_bits(chunk.dtype(), 0));
  });
  const Dim is_lent = b.present(lent);
  const Value buffer = either_of(is_lent, lent, [&] { return past; });
  require_sizes(b, buffer, chunk.shape(), axis);
  b.require(less_equal(past.dim(axis), buffer.dim(axis)), "the buffer does not fit its cache");
  return {buffer, past.dim(axis), is_lent};
}

Value StreamState::append(Builder& b, const Buffer& buffer, Value chunk, int64_t axis, const Dim& capacity) {
  Region& body = *module_.functions.front().body;
  Node* grow = module_.new_node(
      {.op = Op::grow, .operands = {buffer.tensor}, .dims = {capacity}, .parent = &body, .source = b.source()});
  const Value grown = module_.add_result(
      *body.nodes.emplace_back(grow),
      Type::tensor(chunk.dtype(), replaced(buffer.tensor.shape(), axis, module_.dims.size_symbol())));
  const Value all = b.update(grown, chunk.shape(), [&](const Dims& i, Value) {
    return Builder::Assignment{as_exprs(replaced(i, axis, buffer.filled + i[axis])), chunk[i]};
  });
  const Dim filled = buffer.filled + chunk.dim(axis);
  const auto content = [&] { return Values{start_of(b, all, replaced(chunk.shape(), axis, filled))}; };
  pass_on(b.branch(buffer.is_lent, [&] { return Values{all}; }, content)[0]);
  const IrFunction& model = module_.functions.front();
  pairs.back().cache->length = model.output_names.size();
  add_output(module_, model.output_names.back() + ".length", b.scalars(DType::i64, {}, {filled}));
  return all;
}

}  // namespace pliant::stateful
