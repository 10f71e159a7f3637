// The kernels that matrix kernels call on their blocks.
#include "compiler/lowering/body_lowering.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {

KernelCall describe_block_kernel(DimTable& table, const Node& node, const Expr& element, Value block,
                                 const Dims& indices, const LayoutOf& layout_of) {
  Dims slots;
  for (int slot = 0; slot < matrix::kBlockSlots; ++slot) {
    const bool is_count = slot == matrix::kRowCountSlot || slot == matrix::kColumnCountSlot;
    slots.push_back(table.symbol(is_count ? Range{1, kMaxElements} : Range{}));
  }
  const Dims shape{slots[matrix::kRowCountSlot], slots[matrix::kColumnCountSlot]};
  const Dim row = table.index(0, shape[0]), column = table.index(1, shape[1]);
  ValueData before{.type = Type::tensor(DType::f32, shape), .id = UINT32_MAX}, after = before;
  const Expr current = Value(&before)[{row, column}];
  const LayoutOf with_block = [&](Value value) -> Layout {
    if (value != Value(&before) && value != Value(&after)) return layout_of(value);
    return {slots[value == Value(&after) ? matrix::kTargetSlot : matrix::kAddressSlot],
            {slots[matrix::kRowStrideSlot], 1}};
  };

  BodyLowering body(with_block, nullptr);
  body.start_arguments(slots);
  for (const Dim& extent : shape) body.open_loop(extent, {});
  body.begin(node, {{row.as_atom()}, {column.as_atom()}});
  const Dims places{slots[matrix::kBatchSlot], slots[matrix::kBatchSlot + 1], slots[matrix::kBatchSlot + 2],
                    slots[matrix::kFirstRowSlot] + row, slots[matrix::kFirstColumnSlot] + column};
  for (size_t i = 0; i < places.size(); ++i)
    if (!indices[i].is_constant()) body.define(indices[i].as_atom(), places[i]);
  const Expr in_block = rewrite(element, {.load = [&](const Expr& load) {
                                  return load->tensor == block ? std::optional(current) : std::nullopt;
                                }});
  body.store(Value(&after)[{row, column}], body.lower(in_block));
  for (size_t i = 0; i < shape.size(); ++i) body.close_loop();
  KernelCall call;
  body.finish(call);
  return call;
}

}  // namespace pliant
