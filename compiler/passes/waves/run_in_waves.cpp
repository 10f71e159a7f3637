#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/stacked_matmul.h"
#include "compiler/passes/waves/trip_copy.h"
#include "compiler/passes/waves/trips.h"

namespace pliant {
namespace {

// A wave's results stay in cache.
constexpr int64_t kLongestWave = 48;
// Rows may share a slot in the schedule's table, which costs only company. So a few trips over a large table are cheap.
constexpr int64_t kSlotsForAnAccess = 8;

// Where a trip finds its rows among those of its wave.
struct SharedResult {
  Value all;
  Dim member;

  Value rows_for(Builder& b, const Node& matmul) const {
    const Dim& rows = matmul.result().dim(0);
    return narrow_axis(b, all, 0, member * rows, rows);
  }
};
using SharedResults = std::unordered_map<const Node*, SharedResult>;

// Makes a loop the inner one of two. The outer takes a wave at a time: trips that do not depend on each other, and that
// come to the same matmuls. It makes those matmuls for all of them, and the inner loop does the rest.
class Waves {
 public:
  Waves(Module& module, Node& loop, Trips trips)
      : module_(module), loop_(loop), body_(*loop.regions[0]), trips_(std::move(trips)), count_(max(loop.dims[0], 0)) {}

  void build(Builder& outside, SharedResults& shared) {
    const Dim wave_count = schedule(outside);
    carry_scans(outside);

    Region& region = *module_.new_region();
    region.owner = &loop_;
    const Dim wave = symbol_of(module_.add_parameter(region, Type::scalar(module_.dims.counter(wave_count))));
    for (size_t i = 0; i < loop_.operands.size(); ++i)
      tables_.push_back(module_.add_parameter(region, carried_parameter(loop_, i).type()));
    Builder b(module_, region);
    b.set_source(loop_.source);
    first_ = read(b, starts_, {wave});
    const Dim members = clamp(read(b, starts_, {wave + 1}) - first_, 0, kLongestWave);
    for (const Node* matmul : trips_.matmuls) {
      const Dim is_reached = read(b, accesses_, {read(b, order_, {first_}), first_flag_ + std::ssize(results_)});
      results_.push_back(multiply(b, *matmul, select(less(is_reached, 0), 0, members)));
    }

    Node& inner = *module_.new_node({.op = Op::loop,
                                     .operands = tables_,
                                     .dims = {members},
                                     .regions = {&body_},
                                     .parent = &region,
                                     .source = loop_.source});
    region.nodes.push_back(&inner);
    for (const Value table : tables_) region.yields.push_back(module_.add_result(inner, table.type()));
    loop_.regions = {&region};
    loop_.dims = {wave_count};
    const Dim member = count_members(members);
    for (size_t i = 0; i < results_.size(); ++i) shared[trips_.matmuls[i]] = {results_[i], member};
  }

 private:
  static Dim read(Builder& b, Value numbers, const Dims& index) { return b.element(b.scalar(numbers[index])); }
  static Value filled(Builder& b, const Dim& size, int64_t number) {
    return b.map({size}, [&](const Dims&) { return Expr(Dim(number)); });
  }

  // The rows that a trip reads or writes, with -1 for those that it does not come to.
  static Dim list_rows(Builder& b, TripCopy& trip, const std::vector<RowAccess>& accesses, Values& lists) {
    Dim total;
    for (const RowAccess& access : accesses) {
      const Dims indices = indices_of(access.row);
      Dim count = 1;
      std::unordered_map<const Atom*, Dim> strides;
      for (const Dim& index : indices) count = (strides[index.as_atom()] = count) * index.as_atom()->operands[0];
      const auto rows = [&](TripCopy& copy) {
        const Expr row = copy(access.row);
        return b.map({count}, [&](const Dims& i) {
          return rewrite(row, {.leaf = [&](const Atom& leaf) -> std::optional<Dim> {
                           if (leaf.kind != AtomKind::index) return std::nullopt;
                           return mod(floor_div(i[0], strides.at(&leaf)), leaf.operands[0]);
                         }});
        });
      };
      lists.push_back(trip.if_reached(*access.node, rows, filled(b, count, -1)));
      total = total + count;
    }
    return total;
  }

  // Gives the number of waves.
  Dim schedule(Builder& b) {
    Dim reads, writes;
    accesses_ = b.loop(count_, {}, [&](const Dim& counter, const Values&) {
      TripCopy trip(b, body_, counter);
      Values lists;
      reads = list_rows(b, trip, trips_.reads, lists);
      writes = list_rows(b, trip, trips_.writes, lists);
      for (const Node* matmul : trips_.matmuls)
        lists.push_back(trip.if_reached(*matmul, [&](TripCopy&) { return filled(b, 1, 0); }, filled(b, 1, -1)));
      b.set_source(loop_.source);
      return Builder::Iteration{.scans = {b.concat(lists, 0)}};
    })[0];
    first_flag_ = reads + writes;
    const Dim slots = max(min(trips_.table_rows, count_ * first_flag_ * kSlotsForAnAccess), 1);
    const auto numbers = [](const Dims& shape) { return Type::tensor(DType::i64, shape); };
    const Values made =
        b.library("order_in_waves", {accesses_}, {count_, reads, writes, accesses_.dim(1), slots, kLongestWave},
                  {numbers({}), numbers({count_}), numbers({count_ + 1}), numbers({count_ + 2 * slots})});
    order_ = made[1];
    starts_ = made[2];
    return clamp(b.element(made[0]), 0, count_);
  }

  // Trips no longer come in order, so a scan becomes a table.
  void carry_scans(Builder& outside) {
    Builder inside(module_, body_);
    inside.set_source(loop_.source);
    for (size_t i = carried_count(loop_); i < body_.yields.size(); ++i) {
      const Value slice = body_.yields[i], scan = loop_.results[i];
      loop_.operands.push_back(outside.map(scan.shape(), [&](const Dims&) { return constant_bits(scan.dtype(), 0); }));
      const auto assign = [&](const Dims& index, Value) {
        Exprs place{symbol_of(body_.parameters[0])};
        place.insert(place.end(), index.begin(), index.end());
        return Builder::Assignment{place, slice[index]};
      };
      body_.yields[i] = inside.update(module_.add_parameter(body_, scan.type()), slice.shape(), assign);
    }
  }

  Value multiply(Builder& b, const Node& matmul, const Dim& members) const {
    const Value addend = matmul.operands.size() > 2 ? matmul.operands[2] : Value();
    const bool addend_varies = addend && is_within(addend.region(), &body_) && !is_op(addend, Op::constant);
    const Values stacked = b.loop(members, {}, [&](const Dim& member, const Values&) {
      TripCopy trip(b, body_, read(b, order_, {first_ + member}));
      for (size_t i = 0; i < tables_.size(); ++i) trip.supply(carried_parameter(loop_, i), tables_[i]);
      for (size_t i = 0; i < results_.size(); ++i)
        trip.supply(trips_.matmuls[i]->result(), SharedResult{results_[i], member}.rows_for(b, *trips_.matmuls[i]));
      Builder::Iteration iteration{.scans = {trip(matmul.operands[0])}};
      if (addend_varies) iteration.scans.push_back(trip(addend));
      return iteration;
    });

    const auto outside_body = [&](Value x) { return is_within(x.region(), &body_) ? b.constant(x.node()->tensor) : x; };
    b.set_source(matmul.source);
    const Value addends = addend_varies ? stacked[1] : addend ? outside_body(addend) : addend;
    const Value all = stacked_matmul(b, matmul, stacked[0], outside_body(matmul.operands[1]), addends);
    b.set_source(loop_.source);
    return all;
  }

  // Gives the body a new counter. The symbol of the old one is now read from the schedule.
  Dim count_members(const Dim& members) {
    const Dim trip = symbol_of(body_.parameters[0]);
    const Value counter = module_.add_parameter(body_, Type::scalar(module_.dims.counter(members)));
    body_.parameters.pop_back();
    body_.parameters[0] = counter;
    Node& read = *module_.new_node({.op = Op::read,
                                    .operands = {order_},
                                    .dims = {first_ + symbol_of(counter)},
                                    .parent = &body_,
                                    .source = loop_.source});
    module_.redefine(trip, read);
    body_.nodes.insert(body_.nodes.begin(), &read);
    return symbol_of(counter);
  }

  Module& module_;
  Node& loop_;
  Region& body_;
  Trips trips_;
  Dim count_;
  Value accesses_;  // For each trip: its reads, its writes, and from `first_flag_` on whether it comes to each matmul.
  Dim first_flag_;
  Value order_, starts_;
  // Within a wave.
  Dim first_;
  Values tables_, results_;
};

int depth_of(const Region& region) { return region.owner ? 1 + depth_of(*region.owner->parent) : 0; }

}  // namespace

void run_in_waves(Module& module) {
  SharedResults shared;
  edit_nodes(module, [&](Node& loop, Builder& b, Replacements&) {
    if (loop.op != Op::loop) return;
    std::optional<Trips> trips = find_independent_trips(module, loop);
    if (!trips) return;
    bool has_room = true;
    for_each_node(*loop.regions[0],
                  [&](const Node& node) { has_room &= depth_of(*node.parent) + 2 < kMaxRegionDepth; });
    if (has_room) Waves(module, loop, std::move(*trips)).build(b, shared);
  });
  if (shared.empty()) return;
  edit_nodes(module, [&](const Node& node, Builder& b, Replacements& replacements) {
    if (const auto found = shared.find(&node); found != shared.end())
      replacements.add(node.result(), found->second.rows_for(b, node));
  });
}

}  // namespace pliant
