#include "compiler/codegen/memory_access.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

namespace pliant::codegen {
namespace {

// Up to this stride, whole vectors and a shuffle beat one load for each lane.
constexpr int64_t kMaxShuffledStride = 4;

DType stored_type(const Access& access) { return access.type == DType::boolean ? DType::u8 : access.type; }
Place first_place(const Access& access) { return {access.address, access.index.value, stored_type(access)}; }

Place all_places(const Access& access) {
  return {access.address, access.group.vector(access.index), stored_type(access)};
}

bool has_quick_masks(const Access& access) {
  return access.style.masks == Masks::all ||
         (access.style.masks == Masks::wide_loads && size_of(stored_type(access)) >= 4);
}

Value zeros(const Access& access, int lanes) { return constant(access.address, stored_type(access), 0, lanes); }

// Partial vectors move in pieces whose lengths are powers of two, longest first. Unlike masked moves, pieces are quick
// for every type, and a store's pieces are forwarded to the next kernel's loads.

Value read_pieces(const Place& first, int count) {
  int piece = static_cast<int>(std::bit_floor(static_cast<unsigned>(count)));
  Value head = read(first, piece);
  return piece == count ? head : concatenate(head, read_pieces(first.after(piece), count - piece));
}

Value read_consecutive(const Access& access) {
  const auto& [width, count] = access.group;
  Place first = first_place(access);
  if (auto known = count.known_integer()) return slice(read_pieces(first, static_cast<int>(*known)), 0, width);
  if (has_quick_masks(access)) return read_masked(first, access.group.active());
  Value rest = zeros(access, 1);
  for (int piece = 1; piece < width; piece *= 2) {
    rest =
        branch((count & piece) != 0, [&] { return concatenate(read(first.after(count & (-2 * piece)), piece), rest); },
               [&] { return slice(rest, 0, 2 * piece); });
  }
  return rest;
}

void write_consecutive(const Access& access, const Place& first, Value value) {
  const auto& [width, count] = access.group;
  if (count.known_integer() == width) return write(first, value);
  if (access.style.masks == Masks::all && !count.is_constant())
    return write_masked(first, value, access.group.active());
  for (int piece = width / 2; piece > 0; piece /= 2) {
    Value front = slice(value, 0, piece);
    auto write_front = [&] {
      write(first.after(count & (-2 * piece)), front);
      return slice(value, piece, piece);
    };
    value = branch((count & piece) != 0, write_front, [&] { return front; });
  }
}

// Reads whole vectors from the lowest element on, the last of them moved back to end at the highest.
Value read_shuffled(const Access& access, int stride, int own = 0, int last = 0) {
  int width = access.group.width;
  int step = std::abs(stride);
  int span = (width - 1) * step + 1 + last;
  Place lowest = first_place(access).after(std::min(0, stride * (width - 1)));
  Value result = zeros(access, width);
  for (int covered = 0; covered < span; covered += width) {
    int start = std::min(covered, span - width);
    std::vector<int> lanes(width);
    for (int lane = 0; lane < width; ++lane) {
      int element = (stride > 0 ? lane : width - 1 - lane) * step + own;
      lanes[lane] = element >= covered && element < covered + width ? width + element - start : lane;
    }
    result = pick_lanes(result, read(lowest.after(start), width), lanes);
  }
  return result;
}

// The same for a partial group, whose vectors are masked to end at the highest element.
Value read_shuffled_part(const Access& access, int stride, int own = 0, int last = 0) {
  const auto& [width, count] = access.group;
  Value span = (count - 1) * stride + (1 + last);
  Value result = zeros(access, width);
  for (int covered = 0; covered < width * stride; covered += width) {
    std::vector<int> lanes(width);
    for (int lane = 0; lane < width; ++lane) {
      int element = lane * stride + own;
      lanes[lane] = element >= covered && element < covered + width ? width + element - covered : lane;
    }
    Value inside = LaneGroup{width, span - covered}.active();
    result = pick_lanes(result, read_masked(first_place(access).after(covered), inside), lanes);
  }
  return result;
}

Value read_scattered(const Access& access) {
  std::optional<int64_t> count = access.group.count.known_integer();
  if (!count || !access.index.is_linear()) return read_masked(all_places(access), access.group.active());
  Value result = zeros(access, access.group.width);
  for (int lane = 0; lane < *count; ++lane)
    result = with_lane(result, lane, read(first_place(access).after(access.index.stride * lane)));
  return result;
}

void write_scattered(const Access& access, Value value) {
  std::optional<int64_t> count = access.group.count.known_integer();
  if (!count || !access.index.is_linear()) return write_masked(all_places(access), value, access.group.active());
  for (int lane = 0; lane < *count; ++lane)
    write(first_place(access).after(access.index.stride * lane), lane_of(value, lane));
}

Value read_strided(const Access& access) {
  const auto& [width, count] = access.group;
  std::optional<int64_t> stride = access.index.stride.known_integer();
  if (stride && *stride >= -kMaxShuffledStride && *stride <= kMaxShuffledStride && count.known_integer() == width)
    return read_shuffled(access, static_cast<int>(*stride));
  if (stride && *stride > 1 && *stride <= kMaxShuffledStride && has_quick_masks(access))
    return read_shuffled_part(access, static_cast<int>(*stride));
  return read_scattered(access);
}

Value read_active(const Access& access) {
  if (access.index.is_uniform()) return read(first_place(access));
  if (access.index.is_varying()) return read_scattered(access);
  Value stride = access.index.stride;
  auto read_other = [&] {
    // Unsigned, so that LLVM drops the strided arm when it knows the stride to be 0 or 1.
    return branch(
        bitcast(stride, DType::u64) > 1, [&] { return read_strided(access); },
        [&] { return splat(read(first_place(access)), access.group.width); });
  };
  return branch(stride == 1, [&] { return read_consecutive(access); }, read_other, Expect::mostly);
}

Value read_where(const Access& access, Value mask) {
  auto gather = [&] { return read_masked(all_places(access), mask); };
  if (!access.index.is_linear()) return gather();
  return branch(access.index.stride == 1, [&] { return read_masked(first_place(access), mask); }, gather);
}

Value read_guarded(const Access& access, const LaneValue& guard) {
  int lanes = access.index.is_uniform() && guard.is_uniform() ? 1 : access.group.width;
  auto all = [&] { return splat(read_active(access), lanes); };
  auto none = [&] { return zeros(access, lanes); };
  if (guard.is_uniform()) return branch(guard.value, all, none);
  auto some = [&] { return read_where(access, guard.value & access.group.active()); };
  if (!guard.surely_all) return some();
  return branch(guard.surely_all, all, [&] { return branch(guard.maybe_any, some, none); }, Expect::mostly);
}

Value reversed(Value vector) {
  std::vector<int> lanes(vector.lanes());
  for (int lane = 0; lane < vector.lanes(); ++lane) lanes[lane] = vector.lanes() - 1 - lane;
  return pick_lanes(vector, vector, lanes);
}

}  // namespace

Value emit_load(const Access& access) { return convert(read_active(access), access.type); }

std::optional<Value> emit_interleaved_load(const Access& lowest, int own, int last) {
  const bool is_whole = lowest.group.count.known_integer() == lowest.group.width;
  if (last == 0 || !lowest.index.is_linear() || !(is_whole || has_quick_masks(lowest))) return {};
  const int64_t stride = lowest.index.stride.known_integer().value_or(0);
  if (stride <= last || stride > kMaxShuffledStride) return {};
  return convert((is_whole ? read_shuffled : read_shuffled_part)(lowest, static_cast<int>(stride), own, last),
                 lowest.type);
}

Value emit_load_if(const Access& access, const LaneValue& guard) {
  return convert(read_guarded(access, guard), access.type);
}

void emit_store(const Access& access, const LaneValue& value) {
  const auto& [width, count] = access.group;
  Place first = first_place(access);
  Value stored = convert(access.group.plain(value), first.type);
  if (access.index.is_uniform()) return write(first, value.is_uniform() ? stored : lane_of(stored, count - 1));
  stored = splat(stored, width);
  if (access.index.is_varying()) return write_scattered(access, stored);
  if (access.index.stride.known_integer() == -1 && count.known_integer() == width)
    return write(first.after(1 - width), reversed(stored));
  when(
      access.index.stride == 1, [&] { write_consecutive(access, first, stored); },
      [&] { write_scattered(access, stored); });
}

}  // namespace pliant::codegen
