// torch.linalg's systems, decompositions and matrix norms, and their older names.
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/operators/decompositions.h"
#include "compiler/operators/linear_systems.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/promotion.h"

namespace pliant::torch_import::linear_algebra_family {
namespace {

constexpr const char* kSingular = "the matrix is singular: its pivot {} is zero";
constexpr const char* kIndefinite = "the matrix is not positive definite: its leading minor of order {} is not";

// Fails the run unless all of `info` is 0.
void require_success(Builder& b, Value info, const char* message) {
  const Dim worst = b.element(reduce(b, Operation::reduce_max, info, axes_from(info.rank(), 0)));
  b.require(less_equal(worst, 0), message, {worst});
}

// The _ex forms leave failures to their caller, unless it asks otherwise.
bool reports_failure(Call& c) { return !c.has("check_errors") || c.flag("check_errors"); }

Triangle stored_triangle(Call& c) { return c.flag("upper") ? Triangle::upper : Triangle::lower; }
Triangle opposite(Triangle side) { return side == Triangle::upper ? Triangle::lower : Triangle::upper; }

// The first `count` of the results that the most general form of an operator gives.
template <auto kAll, int kCount>
Result first(Call& c) {
  const Values all = kAll(c);
  return Values(all.begin(), all.begin() + kCount);
}

Values in_type_of_input(Call& c, Values results) {
  for (Value& result : results) result = cast(c.b, result, c.ref().dtype);
  return results;
}

// The factors, and their `info`.
std::pair<LuFactors, Value> checked_factors(Call& c, Value x) {
  const LuFactors lu = lu_factor(c.b, x);
  const Value info = first_zero_pivot(c.b, lu);
  if (reports_failure(c)) require_success(c.b, info, kSingular);
  return {lu, info};
}

bool holds_vectors(Call& c, Value x, Value sides) {
  if (sides.rank() == 1) return true;
  if (sides.rank() != x.rank() - 1) return false;
  Dim matches = 1;
  for (int64_t axis = 0; axis < sides.rank(); ++axis) matches = both(matches, equal(x.dim(axis), sides.dim(axis)));
  return c.context.decide(matches);
}

// The solution, the factors, their pivots and `info`.
Values solve(Call& c) {
  const Value x = c.tensor(), sides = c.tensor("B");
  const bool is_left = c.flag("left"), is_vector = holds_vectors(c, x, sides);
  if (is_vector && !is_left) throw Error(ErrorCode::model, "expected matrices as `B` with left=False, found vectors");
  const auto turned = [&](Value matrix) { return is_left ? matrix : transposed(c.b, matrix); };
  const auto [lu, info] = checked_factors(c, turned(x));
  const Value found = lu_solve(c.b, lu, is_vector ? unsqueeze(c.b, sides, -1) : turned(sides));
  return {is_vector ? pick(c.b, found, -1, 0) : turned(found), lu.factors, lu.pivots, info};
}

Result solve_with_info(Call& c) {
  const Values all = solve(c);
  return Values{all.front(), all.back()};
}

Values invert(Call& c) {
  const auto [lu, info] = checked_factors(c, c.tensor());
  return {lu_solve(c.b, lu, identity_like(c.b, lu.factors)), info};
}

Values cholesky(Call& c) {
  const auto [factor, info] = cholesky_factor(c.b, c.tensor(), stored_triangle(c));
  if (reports_failure(c)) require_success(c.b, info, kIndefinite);
  return {factor, info};
}

Result solve_by_cholesky(Call& c) { return cholesky_solve(c.b, c.tensor("input2"), stored_triangle(c), c.tensor()); }

Result invert_by_cholesky(Call& c) {
  const Value factor = c.tensor(), identity = identity_like(c.b, factor);
  require_success(c.b, first_zero_pivot(c.b, {.factors = factor}), kSingular);
  return cholesky_solve(c.b, factor, stored_triangle(c), identity);
}

Value substitute(Call& c, Value x, Value sides, bool is_transposed) {
  const Triangle stored = stored_triangle(c);
  return triangular_solve(c.b, is_transposed ? transposed(c.b, x) : x, is_transposed ? opposite(stored) : stored,
                          c.flag("unitriangular") ? Diagonal::ones : Diagonal::stored, sides);
}

Result solve_triangular(Call& c) {
  if (c.flag("left")) return substitute(c, c.tensor(), c.tensor("B"), false);
  return transposed(c.b, substitute(c, c.tensor(), transposed(c.b, c.tensor("B")), true));
}

Result solve_triangular_with_copy(Call& c) {
  const Value x = c.tensor("A"), found = substitute(c, x, c.tensor(), c.flag("transpose"));
  return Values{found, broadcast_to(c.b, x, replaced(found.shape(), found.rank() - 1, x.dim(-1)))};
}

Values determinant(Call& c) {
  const LuFactors lu = lu_factor(c.b, c.tensor());
  return {determinant_of(c.b, lu).value, lu.factors, lu.pivots};
}

Values signed_log_determinant(Call& c) {
  const LuFactors lu = lu_factor(c.b, c.tensor());
  const Determinant found = determinant_of(c.b, lu);
  return {found.sign, found.log_magnitude, lu.factors, lu.pivots};
}

Result log_determinant(Call& c) {
  const Values parts = signed_log_determinant(c);
  return over_first(c.b, {parts[0], parts[1]}, [](const Exprs& e) { return select(e[0] < 0, std::nan(""), e[1]); });
}

Result check_errors(Call& c) {
  require_success(c.b, c.tensor("info"),
                  c.text("api_name").find("cholesky") == std::string::npos ? kSingular : kIndefinite);
  return None{};
}

Result matrix_power(Call& c) {
  const Value x = c.tensor(), identity = identity_like(c.b, x);
  const Dim n = c.integer("n"), count = max(n, -n);
  const Value base = c.context.decide(less(n, 0)) ? invert(c)[0] : x;
  if (!count.is_constant())
    return c.b.loop(count, {identity}, [&](const Dim&, const Values& power) {
      return Builder::Iteration{{matmul(c.b, power[0], base)}};
    })[0];
  Value power, square;
  for (int64_t bits = count.constant_term(); bits > 0; bits /= 2) {
    square = square ? matmul(c.b, square, square) : base;
    if (bits % 2 == 1) power = power ? matmul(c.b, power, square) : square;
  }
  return power ? power : identity;
}

// Each matrix is halved until Taylor's series converges quickly, and the sum is then squared as many times.
Result matrix_exponential(Call& c) {
  constexpr int kTerms = 18;  // 1 / 19! is below the precision of f64.
  Builder& b = c.b;
  const Value x = c.operand("self", DType::f64), identity = identity_like(b, x);
  const AxisSet all = axes_from(x.rank(), 0), each = axes_from(x.rank(), x.rank() - 2);
  const Value halvings = over_first(b, {l2_norm(b, x, each)}, [](const Exprs& e) {
    return select((e[0] > 1) & (e[0] < HUGE_VAL), ceil(log(e[0]) * std::numbers::log2e), 0);
  });
  const Value small =
      over_first(b, {x, halvings}, [](const Exprs& e) { return e[0] * pow(constant(DType::f64, 2), -e[1]); });
  const Value series = b.loop(kTerms, {identity}, [&](const Dim& step, const Values& sum) {
    return Builder::Iteration{{over_first(b, {matmul(b, small, sum[0]), identity}, [&](const Exprs& e) {
      return e[0] / cast(kTerms - step, DType::f64) + e[1];
    })}};
  })[0];
  const Dim most = b.element(reduce(b, Operation::reduce_max, cast(b, halvings, DType::i64), all));
  const Value result = b.loop(most, {series}, [&](const Dim& step, const Values& power) {
    return Builder::Iteration{{over_first(b, {matmul(b, power[0], power[0]), power[0], halvings}, [&](const Exprs& e) {
      return select(cast(step, DType::f64) < e[2], e[0], e[1]);
    })}};
  })[0];
  return in_type_of_input(c, {result});
}

Result qr(Call& c) {
  const size_t mode = c.choice("mode", {"reduced", "complete", "r"});
  const auto [q, r] = qr_factor(c.b, c.tensor(), mode == 1 ? Basis::complete : Basis::reduced);
  return in_type_of_input(c, {mode == 2 ? fill(c.b, {0}, 0.0) : q, r});
}

Values eigenpairs(Call& c) {
  const Triangle stored = c.choice("UPLO", {"L", "l", "U", "u"}) < 2 ? Triangle::lower : Triangle::upper;
  const auto [values, vectors] = symmetric_eigenpairs(c.b, c.tensor(), stored);
  return in_type_of_input(c, {values, vectors});
}

Result svd(Call& c) {
  const Basis basis = c.flag("full_matrices") ? Basis::complete : Basis::reduced;
  const auto [left, values, right] = singular_factors(c.b, c.tensor(), basis);
  return in_type_of_input(c, {left, values, right});
}

// torch.svd gives the right vectors as columns, and zeros for vectors that are not wanted.
Result svd_by_columns(Call& c) {
  const bool has_vectors = c.flag("compute_uv");
  const auto [left, values, right] =
      singular_factors(c.b, c.tensor(), c.flag("some") && has_vectors ? Basis::reduced : Basis::complete);
  const auto wanted = [&](Value vectors) { return has_vectors ? vectors : fill(c.b, vectors.shape(), 0.0); };
  return in_type_of_input(c, {wanted(left), values, wanted(transposed(c.b, right))});
}

// Which of the singular `values` count as more than zero.
Value significant(Call& c, Value values) {
  const Dims shape = c.shape();
  const double epsilon =
      c.ref().dtype == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Expr usual = epsilon * cast(max(shape.back(), shape[shape.size() - 2]), DType::f64);
  const auto tolerance = [&](std::string_view name) {
    return unsqueeze(c.b, c.has(name) ? c.operand(name, DType::f64) : c.b.scalar(constant(DType::f64, 0)), -1);
  };
  const Value largest = reduce(c.b, Operation::reduce_max, values, one_axis(values.rank(), -1));
  return elementwise(c.b, {values, largest, tolerance("atol"), tolerance("rtol")}, [&](const Exprs& e) {
    return e[0] > max(e[2], e[1] * (c.has("rtol") ? e[3] : select(e[2] > 0, 0, usual)));
  });
}

Value rank_from(Call& c, Value values) {
  const Value counted = cast(c.b, significant(c, values), DType::i64);
  return pick(c.b, sum(c.b, counted, one_axis(counted.rank(), -1)), -1, 0);
}

// With `hermitian`, only the lower triangle counts.
Value whole_matrix(Call& c) {
  const Value x = c.tensor();
  if (!c.flag("hermitian")) return x;
  square_size(c.b, x);
  return elementwise(c.b, {triangle(c.b, x, Triangle::lower, 0), triangle(c.b, transposed(c.b, x), Triangle::upper, 1)},
                     [](const Exprs& e) { return e[0] + e[1]; });
}

Value pseudoinverse_from(Call& c, const SingularFactors& factors) {
  const Value inverses = elementwise(c.b, {factors.values, significant(c, factors.values)},
                                     [](const Exprs& e) { return select(e[1], 1 / e[0], 0); });
  const Value scaled =
      elementwise(c.b, {factors.left, unsqueeze(c.b, inverses, -2)}, [](const Exprs& e) { return e[0] * e[1]; });
  return transposed(c.b, matmul(c.b, scaled, factors.right));
}

Result pseudoinverse(Call& c) {
  return in_type_of_input(c, {pseudoinverse_from(c, singular_factors(c.b, whole_matrix(c), Basis::reduced))});
}

Result least_squares(Call& c) {
  const Value x = c.tensor(), sides = cast(c.b, c.tensor("b"), DType::f64), nothing = fill(c.b, {0}, 0.0);
  const bool is_vector = holds_vectors(c, x, sides);
  const size_t driver = c.has("driver") ? c.choice("driver", {"gelsy", "gels", "gelsd", "gelss"}) : 0;
  const SingularFactors factors = singular_factors(c.b, x, Basis::reduced);
  const Value found = matmul(c.b, pseudoinverse_from(c, factors), is_vector ? unsqueeze(c.b, sides, -1) : sides);
  const auto floats = [&](Value result) -> Object { return c.result(cast(c.b, result, x.dtype())); };
  return Tuple({floats(is_vector ? pick(c.b, found, -1, 0) : found),
                driver == 0 ? floats(nothing) : Unusable{"the residuals of lstsq are not supported"},
                c.result(driver == 1 ? fill(c.b, {0}, Dim(0)) : rank_from(c, factors.values)),
                floats(driver < 2 ? nothing : factors.values)});
}

// Of the last two axes, which are left with size 1.
Value norm_of_matrices(Call& c, Value x) {
  const AxisSet rows = one_axis(x.rank(), -2), columns = one_axis(x.rank(), -1),
                both = axes_from(x.rank(), x.rank() - 2);
  const auto singular = [&] { return cast(c.b, unsqueeze(c.b, singular_values(c.b, x), -1), x.dtype()); };
  if (c["ord"].is<Text>())
    return c.choice("ord", {"fro", "nuc"}) == 0 ? l2_norm(c.b, x, both) : sum(c.b, singular(), both);
  const double order = c.number("ord"), size = std::abs(order);
  if (size != 1 && size != 2 && size != HUGE_VAL)
    throw Error(ErrorCode::model, "expected the order of a matrix norm to be 1, 2, inf or minus those, found {}",
                order);
  const Value candidates = size == 2 ? singular() : l1_norm(c.b, x, size == 1 ? rows : columns);
  const Value extreme = reduce(c.b, order > 0 ? Operation::reduce_max : Operation::reduce_min, candidates, both);
  return over_first(c.b, {extreme}, [](const Exprs& e) { return max(e[0], 0); });
}

Result matrix_norm(Call& c) {
  const Value given = c.tensor(), x = cast(c.b, given, c.dtype(given.dtype()));
  const int64_t rank = std::ssize(batch_of(x)) + 2;
  const std::vector<int64_t> axes = c.has("dim") ? c.axes(rank) : std::vector{rank - 2, rank - 1};
  if (axes.size() != 2) throw Error(ErrorCode::model, "expected the two axes of a matrix, found {}", axes.size());
  std::vector<int64_t> order;
  Dims shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool is_kept = axis != axes[0] && axis != axes[1];
    if (is_kept) order.push_back(axis);
    if (is_kept || c.flag("keepdim")) shape.push_back(is_kept ? x.dim(axis) : 1);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return c.b.reshape(norm_of_matrices(c, transpose(c.b, x, order)), shape);
}

Result condition_number(Call& c) {
  const Object order = c.has("p") ? c["p"] : Integer{2};
  const auto norm = [&](const Object& x, const Object& ord) { return c.apply("linalg_matrix_norm", {x, ord}); };
  if (order.is_number() && (!c.has("p") || std::abs(c.number("p")) == 2))
    return c.apply("div", {norm(c["self"], order), norm(c["self"], c.apply("neg", {order}))});
  const Object inverse = item_at(c.context, c.apply("linalg_inv_ex", {c["self"]}), 0);
  const Object found = c.apply("mul", {norm(c["self"], order), norm(inverse, order)});
  return c.apply("nan_to_num", {found, Real::of(HUGE_VAL), Real::of(HUGE_VAL)});
}

const OperatorFamily kFamily{
    {"linalg_solve(Tensor self|A, Tensor B, *, bool left=True)", first<solve, 1>},
    {"(Tensor self|A, Tensor B, *, bool left=True, bool check_errors=False)",
     {{"linalg_solve_ex", solve_with_info}, {"_linalg_solve_ex", first<solve, 4>}}},
    {"(Tensor self|A)",
     {{"linalg_inv|inverse", first<invert, 1>},
      {"linalg_det|det", first<determinant, 1>},
      {"_linalg_det", first<determinant, 3>},
      {"linalg_slogdet|slogdet", first<signed_log_determinant, 2>},
      {"_linalg_slogdet", first<signed_log_determinant, 4>},
      {"logdet", log_determinant}}},
    {"linalg_inv_ex(Tensor self|A, *, bool check_errors=False)", first<invert, 2>},
    {"(Tensor self, bool upper=False)",
     {{"linalg_cholesky|cholesky", first<cholesky, 1>}, {"cholesky_inverse", invert_by_cholesky}}},
    {"linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False)", first<cholesky, 2>},
    {"cholesky_solve(Tensor self, Tensor input2, bool upper=False)", solve_by_cholesky},
    {"linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False)",
     solve_triangular},
    {"triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False)",
     solve_triangular_with_copy},
    {"_linalg_check_errors(Tensor info, str api_name, *, bool is_matrix)", check_errors},
    {"linalg_matrix_power|matrix_power(Tensor self, int n)", matrix_power},
    {"linalg_matrix_exp|matrix_exp(Tensor self)", matrix_exponential},

    {"linalg_qr(Tensor self|A, str mode='reduced')", qr},
    {"(Tensor self|A, str UPLO='L', bool compute_v=True)",
     {{"linalg_eigh|_linalg_eigh", first<eigenpairs, 2>}, {"linalg_eigvalsh", first<eigenpairs, 1>}}},
    {"linalg_svd(Tensor self|A, bool full_matrices=True, *, str? driver=None)", svd},
    {"_linalg_svd(Tensor self|A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None)", svd},
    {"svd(Tensor self, bool some=True, bool compute_uv=True)", svd_by_columns},
    {"linalg_svdvals(Tensor self|A, *, str? driver=None)",
     [](Call& c) -> Result { return in_type_of_input(c, {singular_values(c.b, c.tensor())}); }},
    {"linalg_pinv(Tensor self, Operand? rtol|rcond=None, bool hermitian=False, *, Operand? atol=None)", pseudoinverse},
    {"pinverse(Tensor self, float rtol|rcond=1e-15)", pseudoinverse},
    {"linalg_matrix_rank(Tensor self, Operand? atol|tol=None, bool hermitian=False, *, Operand? rtol=None)",
     [](Call& c) -> Result { return rank_from(c, singular_values(c.b, whole_matrix(c))); }},
    {"linalg_lstsq(Tensor self, Tensor b, float? rtol|rcond=None, *, str? driver=None)", least_squares},

    {"linalg_matrix_norm(Tensor self, Any ord='fro', int[]? dim=None, bool keepdim=False, *, int? dtype=None)",
     matrix_norm, kInFloat32},
    {"nuclear_norm(Tensor self, bool keepdim=False, *, str ord='nuc')", matrix_norm},
    {"nuclear_norm(Tensor self, int[] dim, bool keepdim=False, *, str ord='nuc')", matrix_norm},
    {"linalg_cond(Tensor self, Any p=None)", condition_number},
};

}  // namespace
}  // namespace pliant::torch_import::linear_algebra_family
