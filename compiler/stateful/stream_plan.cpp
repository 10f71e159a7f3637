#include "compiler/stateful/stream_plan.h"

#include <algorithm>

namespace pliant::stateful {

Place place_in(const Timed& value, const Dim& position, const Timeline& time) {
  const Atom* length = time.length().as_atom();
  const auto terms_of = [&](const Dim& dim, const auto& is_wanted) {
    Dim sum = 0;
    for (const Term& term : dim.terms())
      if (to_dim(term).mentions(length) && is_wanted(term)) sum = sum + to_dim(term);
    return sum;
  };
  Place place;
  Dim rest = position;
  if (const std::optional<Dim> stride = value.outer == 1 ? std::nullopt : divide_exactly(value.size, value.outer)) {
    const auto any = [](const Term&) { return true; };
    const auto has_own_factor = [&](const Term& term) {
      return std::ranges::any_of(term.factors, [&](const Atom* factor) {
        return !factor->self.mentions(length) && !stride->mentions(factor);
      });
    };
    const Dim unit = terms_of(*stride, any);
    place.outer = divide_exactly(terms_of(rest, has_own_factor), unit).value_or(0);
    rest = rest - place.outer * *stride;
    // Any other multiple of the stride may also count frames from the end.
    const Dim fixed = divide_exactly(terms_of(rest, any), unit).value_or(0);
    if (proves_less_equal(fixed * *stride, rest)) place.outer = place.outer + fixed, rest = rest - fixed * *stride;
  }
  place.frame = floor_div(rest, value.inner);
  place.row = rest - place.frame * value.inner;
  return place;
}

}  // namespace pliant::stateful
