#include "compiler/emit/emit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "compiler/emit/inherited_slots.h"
#include "compiler/emit/kernel_variants.h"
#include "compiler/emit/memory_formula.h"
#include "compiler/emit/storage.h"
#include "compiler/ir/progress.h"
#include "compiler/lowering/group.h"
#include "compiler/lowering/kernel_call.h"
#include "ops/matrix/matrix_kernels.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

using Word = Assembler::Word;
using Words = std::vector<Word>;

// The loop's own source, and then each other one in it.
std::vector<SourceId> sources_in(const Node& loop) {
  std::vector<SourceId> sources{loop.source};
  for_each_node(*loop.regions[0], [&](const Node& node) {
    if (std::ranges::count(sources, node.source) == 0) sources.push_back(node.source);
  });
  return sources;
}

class FunctionEmitter {
 public:
  FunctionEmitter(Module& module, const IrFunction& function, const Placements& placements, ProgramTables& tables)
      : module_(module),
        function_(function),
        tables_(tables),
        plan_(module, *function.body, placements),
        storage_(module, placements, plan_, code_, tables) {}

  Function emit() {
    const Region& body = *function_.body;
    storage_.enter(body);
    Function result = tables_.signature(function_);
    for (const Value input : body.parameters) storage_.adopt(input, code_.new_object());
    for (size_t i = 0; !result.exported_as.empty() && i < body.parameters.size(); ++i)
      check_sizes(body.parameters[i], 0, fmt::format("input {:?}", result.inputs[i].name));
    emit_nodes(body);
    code_.emit(Opcode::ret, {objects_of(body.yields)});

    code_.finish(result);
    result.memory = memory_formula(function_, plan_);
    result.block_count = plan_.blocks().size();
    return result;
  }

 private:
  void emit_nodes(const Region& region) {
    for (size_t first = 0; first < region.nodes.size();) {
      const std::span<Node* const> nodes = kernel_at(region.nodes, first);
      first += nodes.size();
      ProgressScope::poll();
      emit_node(nodes);
      storage_.release_until(plan_.schedule().of(*nodes[0]).end);
    }
  }

  void emit_node(std::span<Node* const> nodes) {
    const Node& node = *nodes[0];
    const LayoutOf layout_of = [this](Value value) { return storage_.layout_of(value); };
    const auto object = [&](size_t i) { return storage_.object_of(node.operands[i]); };
    const auto type_of = [](Value value) { return static_cast<Word>(value.dtype()); };
    switch (node.op) {
      case Op::constant:
      case Op::view:
      case Op::reshape:
      case Op::concat: return;
      case Op::update:
        if (product(node.dims) == 0 || write_from_register(node)) return;
        [[fallthrough]];
      case Op::map:
        return call_kernel(
            describe_kernel(module_.dims, nodes, layout_of, [this](Value x) { return plan_.is_needed(x); }));
      case Op::pack:
      case Op::matmul:
      case Op::convolve:
      case Op::attention:
      case Op::library: return call_kernel(with_string_table(node, call_named_kernel(module_.dims, nodes, layout_of)));
      case Op::scalars:
        return code_.emit(Opcode::write, {type_of(node.result()), code_.compute(layout_of(node.result()).address),
                                          code_.compute(node.dims)});
      case Op::read: {
        // A formula that only gets a symbol of its own need not come back from memory.
        if (const Value holder = node.operands[0];
            is_op(holder, Op::scalars) && holder.rank() == 0 && holder.dtype() == DType::i64)
          return code_.emit(Opcode::move, {scalar_result(node), code_.compute(holder.node()->dims[0])});
        const Layout layout = layout_of(node.operands[0]);
        const Word address =
            code_.compute(layout.address + layout.offset_of(node.dims) * size_of(node.operands[0].dtype()));
        return code_.emit(Opcode::read, {scalar_result(node), type_of(node.operands[0]), address});
      }
      case Op::check:
        return code_.emit(Opcode::check, {code_.compute(node.dims[0]), tables_.site({node.source}, node.text),
                                          code_.compute(Dims(node.dims.begin() + 1, node.dims.end()))});
      case Op::call: return emit_call(node);
      case Op::loop: return emit_loop(node);
      case Op::branch: return emit_branch(node);
      case Op::rank: return code_.emit(Opcode::rank, {scalar_result(node), object(0)});
      case Op::present: return code_.emit(Opcode::present, {scalar_result(node), object(0)});
      case Op::list_size: return code_.emit(Opcode::list_size, {scalar_result(node), object(0)});
      default: return emit_object_node(node);
    }
  }

  // An update of one integer that a register holds needs no kernel.
  bool write_from_register(const Node& update) {
    Dims formulas;
    for (const Expr& expr : update.body)
      if (expr.dim() && !expr->dim.has_index()) formulas.push_back(expr->dim);
    if (product(update.dims) != 1 || formulas.size() != update.body.size()) return false;
    const Layout layout = storage_.layout_of(update.result());
    const Dim address = layout.address + layout.offset_of({formulas.begin() + 1, formulas.end()}) * size_of(DType::i64);
    code_.emit(Opcode::write,
               {static_cast<Word>(DType::i64), code_.compute(address), code_.compute(Dims{formulas[0]})});
    return true;
  }

  void emit_call(const Node& node) {
    const Words operands = objects_of(node.operands);
    Words results(node.results.size());
    std::ranges::generate(results, [&] { return code_.new_object(); });
    const std::optional<Word> import = tables_.import(node.text);
    if (import) {
      code_.emit(Opcode::call_import, {*import, tables_.site({node.source}), operands, results});
    } else {
      code_.emit(Opcode::call, {tables_.function(node.text), operands, results});
    }
    for (size_t i = 0; i < results.size(); ++i) {
      storage_.adopt(node.results[i], results[i]);
      if (import) check_sizes(node.results[i], node.source, fmt::format("result {}", i));
    }
  }

  // For a value from outside: checks what its type says and the runtime does not know, which is formulas and ranges.
  void check_sizes(Value value, SourceId source, const std::string& what) {
    const Dims& shape = value.type().shape;
    for (Word axis = 0; value.type().is_tensor() && axis < shape.size(); ++axis) {
      const Dim& size = shape[axis];
      const Atom* symbol = size.as_atom() && size.as_atom()->kind == AtomKind::symbol ? size.as_atom() : nullptr;
      const bool defines = module_.definer(symbol) == value && std::ranges::count(shape, size) == 1;
      const bool is_in_port = !value.node() && (size.is_constant() || (symbol && !symbol->name.empty()));
      const Range range = size.range();
      const bool has_range = symbol && (range.low > 0 || range.high < kMaxElements);
      if ((defines || is_in_port) && !has_range) continue;

      const Word held_in = code_.new_register();
      code_.emit(Opcode::dim, {held_in, storage_.object_of(value), axis});
      const Dim found = storage_.symbol_for(held_in);
      const auto check = [&](const Dim& condition, std::string_view expected, const Dims& values) {
        const std::string message = fmt::format("{}: expected {} on axis {}, found {{}}", what, expected, axis);
        code_.emit(Opcode::check, {code_.compute(condition), tables_.site({source}, message), code_.compute(values)});
      };
      if (has_range)
        check(both(less_equal(range.low, found), less_equal(found, range.high)), "a size from {} to {}",
              {range.low, range.high, found});
      check(equal(size, found), "size {}", {size, found});
    }
  }

  // The nodes whose results are all objects.
  void emit_object_node(const Node& node) {
    const Words operands = objects_of(node.operands);
    Words results(node.results.size());
    std::ranges::generate(results, [&] { return slots_.inherits(node) ? operands[0] : code_.new_object(); });
    const Words position = code_.compute(node.dims);
    switch (node.op) {
      case Op::convert: code_.emit(Opcode::share, {results[0], operands[0]}); break;
      case Op::shape: code_.emit(Opcode::shape, {results[0], operands[0]}); break;
      case Op::none: code_.emit(Opcode::release, {results[0]}); break;
      case Op::list: code_.emit(Opcode::list, {results[0], operands}); break;
      case Op::list_get: code_.emit(Opcode::list_get, {results[0], operands[0], position[0]}); break;
      default: {
        if (slots_.inherits(node)) {
          storage_.cancel_release(results[0]);
        } else {
          code_.emit(Opcode::share, {results[0], operands[0]});
        }
        if (node.op == Op::list_insert) code_.emit(Opcode::list_insert, {results[0], position[0], operands[1]});
        if (node.op == Op::list_erase) code_.emit(Opcode::list_erase, {results[0], position[0]});
        if (node.op == Op::grow)
          code_.emit(Opcode::grow,
                     {results[0], static_cast<Word>(*only_new_axis(module_, node.result())), position[0]});
      }
    }
    for (size_t i = 0; i < results.size(); ++i) storage_.adopt(node.results[i], results[i]);
  }

  Word scalar_result(const Node& node) {
    const Word result = code_.new_register();
    code_.bind(symbol_of(node.result()), result, code_.depth());
    return result;
  }

  Words objects_of(const Values& values) {
    Words objects;
    for (const Value value : values) objects.push_back(storage_.object_of(value));
    return objects;
  }

  KernelCall with_string_table(const Node& node, KernelCall call) {
    const auto is_text = [](Value value) { return value.dtype() == DType::string; };
    if (std::ranges::any_of(node.operands, is_text) || std::ranges::any_of(node.results, is_text)) {
      const Word table = code_.new_register();
      code_.emit(Opcode::strings, {table});
      call.arguments.push_back(storage_.symbol_for(table));
    }
    return call;
  }

  void pass_inner_kernel(KernelCall& call) {
    const size_t room =
        kMaxKernelArguments + matrix::kBlockSlots - matrix::kInnerKernelArguments - call.arguments.size();
    KernelCall inner = variants_.limited(std::move(call.inner[0]), room);
    if (inner.arguments.size() > room)
      throw Error(ErrorCode::limit, "a kernel with {} arguments is past the limit of {}", inner.arguments.size(), room);
    inner.kernel.argument_count = inner.arguments.size();
    const Word address = code_.new_register();
    code_.emit(Opcode::kernel_address, {address, tables_.kernel(std::move(inner.kernel))});
    call.arguments.insert(call.arguments.end(),
                          {storage_.symbol_for(address), std::ssize(inner.arguments) - matrix::kBlockSlots});
    call.arguments.insert(call.arguments.end(), inner.arguments.begin() + matrix::kBlockSlots, inner.arguments.end());
  }

  void call_kernel(KernelCall call) {
    if (call.kernel.name.empty() && call.range == 0) return;
    if (!call.inner.empty()) pass_inner_kernel(call);
    call = variants_.limited(std::move(call), kMaxKernelArguments);
    call.kernel.argument_count = call.arguments.size();
    code_.emit(Opcode::kernel, {tables_.kernel(std::move(call.kernel)), tables_.site(call.sources),
                                code_.compute(call.range), code_.compute(call.cost), code_.compute(call.arguments)});
  }

  void open(const Region& region) {
    code_.open_block(region.owner->op == Op::loop);
    storage_.enter(region);
  }

  // Hands the boxed yields to `objects`, and releases all else.
  void yield_objects(const Region& region, const std::vector<std::optional<Word>>& objects) {
    std::unordered_map<Value, int> yields_left;
    for (size_t i = 0; i < objects.size(); ++i)
      if (objects[i]) ++yields_left[plan_.owner_of(region.yields[i])];
    for (size_t i = 0; i < objects.size(); ++i) {
      if (!objects[i]) continue;
      const Value owner = plan_.owner_of(region.yields[i]);
      const bool ends_here =
          owner.region() == &region || (region.owner->op == Op::branch && plan_.is_last_use(owner, *region.owner));
      const bool is_last = --yields_left[owner] == 0;
      const Word yielded = storage_.object_of(region.yields[i]);
      if (yielded == *objects[i]) {
        storage_.cancel_release(yielded);
      } else {
        code_.emit(is_last && ends_here && std::ranges::count(objects, yielded) == 0 ? Opcode::take : Opcode::share,
                   {*objects[i], yielded});
      }
    }
    storage_.release_until(saturating::kMax);
  }

  Assembler::Code close() {
    storage_.leave();
    return code_.close_block();
  }

  void emit_branch(const Node& branch) {
    std::vector<std::optional<Word>> objects(branch.results.size());
    for (size_t i = 0; i < objects.size(); ++i) {
      if (is_boxed(module_, branch.results[i])) {
        const Value ancestor = slots_.ancestors(branch)[i];
        objects[i] = ancestor ? storage_.object_of(ancestor) : code_.new_object();
        if (ancestor) storage_.cancel_release(*objects[i]);
      } else {
        storage_.layout_of(branch.results[i]);  // Both arms write to it, so it has to exist before them.
      }
    }
    std::vector<Assembler::Code> arms;
    for (const Region* region : branch.regions) {
      open(*region);
      emit_nodes(*region);
      yield_objects(*region, objects);
      arms.push_back(close());
    }

    const Word otherwise = code_.new_label(), done = code_.new_label();
    code_.emit(Opcode::branch, {code_.compute(branch.dims[0]), otherwise});
    code_.append(arms[0]);
    code_.emit(Opcode::jump, {done});
    code_.mark(otherwise);
    code_.append(arms[1]);
    code_.mark(done);
    for (size_t i = 0; i < objects.size(); ++i)
      if (objects[i]) storage_.adopt(branch.results[i], *objects[i]);
  }

  // What a loop keeps for one of its results while it runs.
  struct LoopState {
    std::optional<Word> object;  // For a boxed carried value, or a scan that grows.
    Dim address;                 // Of a scan, or of a carried value that stays in one buffer.
    Words swapped;               // The registers with the current and the next address of any other.
    std::optional<Dim> next;     // In their place, for a local: what is copied to `address` after each trip.
  };

  LoopState prepare_result(const Node& loop, size_t i) {
    const Value result = loop.results[i];
    const bool is_carried = i < carried_count(loop);
    LoopState state;
    if (is_carried && is_boxed(module_, result)) {
      state.object = storage_.object_of(loop.operands[i]);
      if (plan_.only_enters(loop.operands[i], loop)) {
        storage_.cancel_release(*state.object);
      } else {
        const Word first = std::exchange(*state.object, code_.new_object());
        code_.emit(Opcode::share, {*state.object, first});
      }
    } else if (!is_carried && has_early_exit(loop)) {
      Dims shape = result.shape();
      shape[0] = 0;
      storage_.allocate(state.object.emplace(code_.new_object()), result.dtype(), shape);
    } else if (!is_carried || plan_.container_of(result) || plan_.buffers_of(result).size() == 1) {
      state.address = storage_.layout_of(result).address;
    } else if (storage_.is_local(result)) {
      state = {.address = storage_.address_of(result), .next = Dim()};
    } else {
      for (const MemoryPlan::Buffer& buffer : plan_.buffers_of(result))
        code_.emit(Opcode::move,
                   {state.swapped.emplace_back(code_.new_register()), code_.compute(storage_.address_of(buffer))});
    }
    return state;
  }

  void begin_iteration(const Node& loop, size_t i, LoopState& state, const Dim& counter) {
    const Value result = loop.results[i];
    if (i >= carried_count(loop)) {
      if (state.object) code_.emit(Opcode::grow, {*state.object, 0, code_.compute(counter + 1)});
      const Dim start = state.object ? storage_.data_of(*state.object) : state.address;
      storage_.aim(result, start + counter * product(std::span(result.shape()).subspan(1)) * size_of(result.dtype()));
    } else if (state.object) {
      storage_.adopt(carried_parameter(loop, i), *state.object);
    } else if (state.swapped.empty()) {
      storage_.locate(carried_parameter(loop, i), state.address);
      if (state.next)
        storage_.aim(result, *state.next = storage_.new_local(result, plan_.buffers_of(result)[1], *loop.regions[0]));
    } else {
      storage_.locate(carried_parameter(loop, i), storage_.symbol_for(state.swapped[0]));
      storage_.aim(result, storage_.symbol_for(state.swapped[1]));
    }
  }

  void emit_loop(const Node& loop) {
    const Region& body = *loop.regions[0];
    const Dim counter = symbol_of(body.parameters[0]);
    std::vector<LoopState> states;
    states.reserve(body.yields.size());
    for (size_t i = 0; i < body.yields.size(); ++i) states.push_back(prepare_result(loop, i));
    const Word count = code_.new_register(), top = code_.new_label(), done = code_.new_label();

    open(body);
    code_.bind(counter, count, code_.depth());
    for (size_t i = 0; i < states.size(); ++i) begin_iteration(loop, i, states[i], counter);
    emit_nodes(body);
    const Word limit = code_.compute(select(body.proceed, loop.dims[0], 0));
    // Yields may be each other's parameters, so all are held before any is replaced.
    std::vector<std::optional<Word>> held(carried_count(loop));
    for (size_t i = 0; i < held.size(); ++i)
      if (states[i].object)
        held[i] = storage_.is_in(body.yields[i], *states[i].object) ? *states[i].object : code_.new_object();
    yield_objects(body, held);
    for (size_t i = 0; i < held.size(); ++i) {
      if (held[i] != states[i].object) code_.emit(Opcode::take, {*states[i].object, *held[i]});
      if (!states[i].swapped.empty()) code_.emit(Opcode::swap, {states[i].swapped[0], states[i].swapped[1]});
      if (states[i].next)
        code_.emit(Opcode::copy, {code_.compute(states[i].address), code_.compute(*states[i].next),
                                  code_.compute(bytes_of(loop.results[i]))});
    }
    code_.emit(Opcode::loop, {count, limit, top});
    const Assembler::Code code = close();

    code_.emit(Opcode::move, {count, code_.compute(Dim(0))});
    if (const Dim runs = less(0, loop.dims[0]); runs != 1) code_.emit(Opcode::branch, {code_.compute(runs), done});
    if (loop.native) code_.emit(Opcode::native, {tables_.loop_kernel(), tables_.site(sources_in(loop)), done});
    code_.mark(top);
    code_.append(code);
    code_.mark(done);

    if (has_early_exit(loop)) code_.bind(symbol_of(loop.results.back()), count, code_.depth());
    for (size_t i = 0; i < states.size(); ++i) {
      const auto& [object, address, swapped, next] = states[i];
      const Value result = loop.results[i];
      if (object && i >= carried_count(loop))
        code_.emit(Opcode::reshape, {*object, *object, code_.compute(result.shape())});
      if (object) storage_.adopt(result, *object);
      if (!swapped.empty()) storage_.locate(result, storage_.symbol_for(swapped[0]));
    }
  }

  Module& module_;
  const IrFunction& function_;
  ProgramTables& tables_;
  KernelVariants variants_;
  MemoryPlan plan_;
  InheritedSlots slots_{module_, plan_};
  Assembler code_;
  Storage storage_;
};

}  // namespace

Program emit(Module& module, const Placements& placements) {
  Program program{.metadata = module.metadata};
  ProgramTables tables(module, program);
  for (const IrFunction& function : module.functions)
    program.functions.push_back(FunctionEmitter(module, function, placements, tables).emit());
  for (int64_t handle = 1; handle < module.strings.size(); ++handle)
    program.strings.push_back(module.strings.text(handle));
  return program;
}

}  // namespace pliant
