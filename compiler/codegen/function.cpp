#include "compiler/codegen/function.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

llvm::BasicBlock* new_block(llvm::IRBuilderBase& builder) {
  return llvm::BasicBlock::Create(builder.getContext(), "", builder.GetInsertBlock()->getParent());
}

// Values as they are at the end of one block.
struct Edge {
  Values values;
  llvm::BasicBlock* from;
};

void add_edge(const Values& phis, const Edge& edge) {
  for (size_t i = 0; i < phis.size(); ++i) {
    ensure(phis[i].get()->getType() == edge.values[i].get()->getType(), "values that join have one type");
    llvm::cast<llvm::PHINode>(phis[i].get())->addIncoming(edge.values[i].get(), edge.from);
  }
}

Values start_block(llvm::IRBuilderBase& builder, llvm::BasicBlock* block, const Edge& edge) {
  builder.SetInsertPoint(block);
  Values phis;
  for (Value value : edge.values)
    phis.emplace_back(builder, builder.CreatePHI(value.get()->getType(), 2), value.type());
  add_edge(phis, edge);
  return phis;
}

}  // namespace

void define_kernel(llvm::Module& module, const std::function<void(const Parameters&)>& body) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type* i64 = builder.getInt64Ty();
  auto* function =
      llvm::Function::Create(llvm::FunctionType::get(builder.getInt32Ty(), {i64, i64, i64, i64, i64}, false),
                             llvm::Function::ExternalLinkage, "kernel", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  auto parameter = [&](unsigned n) { return Value(builder, function->getArg(n), DType::i64); };
  body({parameter(0), parameter(1), parameter(2), parameter(3), parameter(4)});
  builder.CreateRet(builder.getInt32(0));
}

llvm::MDNode* weights(llvm::IRBuilderBase& builder, Expect expect) {
  if (expect == Expect::either) return nullptr;
  llvm::MDBuilder metadata(builder.getContext());
  return expect == Expect::mostly ? metadata.createLikelyBranchWeights() : metadata.createUnlikelyBranchWeights();
}

Values branch_values(Value condition, const std::function<Values()>& if_true, const std::function<Values()>& if_false,
                     Expect expect) {
  ensure(condition.lanes() == 1, "a branch is the same for all lanes");
  if (auto known = condition.known_integer()) return *known ? if_true() : if_false();
  llvm::IRBuilderBase& builder = condition.builder();
  llvm::BasicBlock* true_block = new_block(builder);
  llvm::BasicBlock* false_block = new_block(builder);
  llvm::BasicBlock* join = new_block(builder);
  builder.CreateCondBr(condition.get(), true_block, false_block, weights(builder, expect));
  auto emit_arm = [&](llvm::BasicBlock* block, const std::function<Values()>& arm) {
    builder.SetInsertPoint(block);
    Edge edge{arm(), builder.GetInsertBlock()};
    builder.CreateBr(join);
    return edge;
  };
  Edge from_true = emit_arm(true_block, if_true);
  Edge from_false = emit_arm(false_block, if_false);
  Values results = start_block(builder, join, from_true);
  add_edge(results, from_false);
  return results;
}

Value branch(Value condition, const std::function<Value()>& if_true, const std::function<Value()>& if_false,
             Expect expect) {
  return branch_values(condition, [&] { return Values{if_true()}; }, [&] { return Values{if_false()}; }, expect)[0];
}

void when(Value condition, const std::function<void()>& if_true, const std::function<void()>& if_false, Expect expect) {
  auto without_results = [](const std::function<void()>& arm) {
    return [&arm] {
      arm();
      return Values{};
    };
  };
  branch_values(condition, without_results(if_true), without_results(if_false), expect);
}

Value select_rarely(Value condition, Value if_true, Value if_false) {
  // A fence keeps LLVM from merging the choice with those before it, and from turning the branch back into a select.
  const auto fenced = [](Value x) {
    return x.is_constant()
               ? x
               : Value(x.builder(), x.builder().CreateArithmeticFence(x.get(), x.get()->getType()), x.type());
  };
  if (condition.is_constant()) return select(condition, if_true, if_false);
  if (if_false.lanes() > 1) return select(condition, if_true, fenced(if_false));
  return branch(condition, [&] { return fenced(if_true); }, [&] { return if_false; }, Expect::rarely);
}

void return_if(Value condition, int32_t status) {
  llvm::IRBuilderBase& builder = condition.builder();
  llvm::BasicBlock* leave = new_block(builder);
  llvm::BasicBlock* stay = new_block(builder);
  builder.CreateCondBr(condition.get(), leave, stay, weights(builder, Expect::rarely));
  builder.SetInsertPoint(leave);
  builder.CreateRet(builder.getInt32(status));
  builder.SetInsertPoint(stay);
}

void return_if_stopped(const Parameters& parameters) {
  if (parameters.inlined) return;
  const Value is_set = read({parameters.stop, like(parameters.stop, 0), DType::u8});
  llvm::cast<llvm::LoadInst>(is_set.get())->setAtomic(llvm::AtomicOrdering::Monotonic);
  return_if(is_set != 0, 0);
}

Values loop(Value begin, Value end, int64_t step, Values carried,
            const std::function<Values(Value index, Values carried)>& body) {
  if (begin.is_constant() && (begin + step == end).known_integer() == 1) return body(begin, carried);
  llvm::IRBuilderBase& builder = begin.builder();
  auto iterate = [&] {
    Edge entry{carried, builder.GetInsertBlock()};
    entry.values.push_back(begin);
    llvm::BasicBlock* header = new_block(builder);
    builder.CreateBr(header);
    Values phis = start_block(builder, header, entry);
    Values results = body(phis.back(), Values(phis.begin(), phis.end() - 1));

    Edge back{results, builder.GetInsertBlock()};
    Value next(builder, builder.CreateNSWAdd(phis.back().get(), builder.getInt64(step)), DType::i64);
    back.values.push_back(next);
    add_edge(phis, back);
    llvm::BasicBlock* exit = new_block(builder);
    builder.CreateCondBr((next != end).get(), header, exit);
    builder.SetInsertPoint(exit);
    return results;
  };
  return branch_values(begin < end, iterate, [&] { return carried; });
}

Values repeat(Value begin, Value end, int64_t step, Values carried, Unroll unroll,
              const std::function<Values(Value index, Values carried)>& body) {
  const std::optional<int64_t> first = begin.known_integer(), last = end.known_integer();
  if (unroll == Unroll::no || !first || !last) return loop(begin, end, step, std::move(carried), body);
  for (int64_t index = *first; index < *last; index += step) carried = body(like(begin, index), std::move(carried));
  return carried;
}

llvm::Value* pointer_to(const Place& place) {
  ensure(place.address.lanes() == 1, "an address is the same for all lanes");
  llvm::IRBuilderBase& builder = place.address.builder();
  // LLVM follows a pointer only as long as it stays one.
  auto* converted = llvm::dyn_cast<llvm::PtrToIntInst>(place.address.get());
  llvm::Value* base =
      converted ? converted->getPointerOperand() : builder.CreateIntToPtr(place.address.get(), builder.getPtrTy());
  return builder.CreateGEP(llvm_type(builder, place.type), base, place.index.get());
}

Value read_argument(const Parameters& parameters, int64_t slot) {
  if (parameters.inlined) return parameters.inlined->arguments[slot];
  Value value = read({parameters.arguments, like(parameters.arguments, slot), DType::i64});
  llvm::cast<llvm::LoadInst>(value.get())
      ->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(value.builder().getContext(), {}));
  return value;
}

Value read(const Place& first, int lanes) {
  llvm::IRBuilderBase& builder = first.address.builder();
  llvm::Type* type = llvm_type(builder, first.type, lanes);
  return {builder, builder.CreateAlignedLoad(type, pointer_to(first), llvm::Align(1)), first.type};
}

void write(const Place& first, Value value) {
  value.builder().CreateAlignedStore(value.get(), pointer_to(first), llvm::Align(1));
}

Value read_masked(const Place& place, Value mask) {
  llvm::IRBuilderBase& builder = mask.builder();
  llvm::Value* zero = constant(mask, place.type, 0, mask.lanes()).get();
  llvm::Value* pointer = pointer_to(place);
  llvm::Align alignment(size_of(place.type));
  return {builder,
          place.index.lanes() == 1 ? builder.CreateMaskedLoad(zero->getType(), pointer, alignment, mask.get(), zero)
                                   : builder.CreateMaskedGather(zero->getType(), pointer, alignment, mask.get(), zero),
          place.type};
}

void write_masked(const Place& place, Value value, Value mask) {
  llvm::Align alignment(size_of(place.type));
  if (place.index.lanes() == 1)
    mask.builder().CreateMaskedStore(value.get(), pointer_to(place), alignment, mask.get());
  else
    mask.builder().CreateMaskedScatter(value.get(), pointer_to(place), alignment, mask.get());
}

Value look_up(std::span<const double> table, Value index) {
  llvm::IRBuilderBase& builder = index.builder();
  llvm::Constant* entries =
      llvm::ConstantDataArray::get(builder.getContext(), llvm::ArrayRef(table.data(), table.size()));
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  llvm::GlobalVariable* stored = nullptr;
  for (llvm::GlobalVariable& earlier : module.globals())
    if (earlier.getInitializer() == entries) stored = &earlier;
  if (stored == nullptr)
    stored = new llvm::GlobalVariable(module, entries->getType(), true, llvm::GlobalValue::PrivateLinkage, entries);
  const Place place{{builder, builder.CreatePtrToInt(stored, builder.getInt64Ty()), DType::i64}, index, DType::f64};
  return index.lanes() == 1 ? read(place) : read_masked(place, constant(index, DType::boolean, 1, index.lanes()));
}

Value lane_numbers(Value neighbor, DType type, int lanes) {
  llvm::IRBuilderBase& builder = neighbor.builder();
  return {builder, builder.CreateStepVector(llvm_type(builder, type, lanes)), type};
}

Value constant(Value neighbor, DType type, int64_t bits, int lanes) {
  llvm::IRBuilderBase& builder = neighbor.builder();
  llvm::APInt low_bits = llvm::APInt(64, static_cast<uint64_t>(bits)).trunc(info(type).bits);
  llvm::Value* value = type == DType::boolean
                           ? builder.getInt1(!low_bits.isZero())
                           : builder.CreateBitCast(builder.getInt(low_bits), llvm_type(builder, type));
  return splat({builder, value, type}, lanes);
}

}  // namespace pliant::codegen
