// Special functions, for both targets. They take plain numbers, and work in f64 so that an f32 result is right to its
// last bit or two. As templates they cost a build next to nothing unless they are used.

#ifdef __CUDACC__
template <class T> INLINE T log_gamma(T x) { return lgamma(x); }
#else
// The plain lgamma writes its sign to a global, over which threads would fight.
f64 library_lgamma(f64, int*) asm("lgamma_r");
template <class T> INLINE T log_gamma(T x) {
  int sign;
  return library_lgamma(x, &sign);
}
#endif

constexpr f64 kPi = 3.14159265358979323846;

// A scan may call this one on vectors.
template <class T> INLINE T log_add_exp(T a, T b) {
  if constexpr (sizeof(T) > sizeof(f64)) {
    for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; ++lane) a[lane] = log_add_exp(+a[lane], +b[lane]);
    return a;
  } else {
    return a == b && magnitude(a) == infinity() ? a : maximum(a, b) + log1p(exp(-magnitude(a - b)));
  }
}

// These two reflect what is left of the poles, step up to 10, and then take the asymptotic series.
template <class T> INLINE T digamma(T given) {
  f64 x = given, sum = 0;
  if (x == 0) return -1 / x;
  if (x < 0 && x == trunc(x)) return not_a_number();
  if (x < 0) sum = -kPi / tan(kPi * (x - trunc(x))), x = 1 - x;
  f64 above = 0, below = 1;  // The steps, as one fraction.
  for (; x < 10; x += 1) above = above * x + below, below *= x;
  const f64 inverse = 1 / x, u = inverse * inverse;
  return sum - above / below + log(x) - 0.5 * inverse - u * (1. / 12 - u * (1. / 120 - u * (1. / 252 - u * (1. / 240 - u * (1. / 132 - u * (691. / 32760 - u / 12))))));
}

template <class T> INLINE T trigamma(T given) {
  const f64 sine = given < 0.5 ? sin(kPi * given) : 1;
  f64 x = given < 0.5 ? 1 - f64(given) : given, sum = 0;
  for (; x < 10; x += 1) sum += 1 / (x * x);
  const f64 u = 1 / (x * x);
  sum += (1 + 0.5 / x + u * (1. / 6 - u * (1. / 30 - u * (1. / 42 - u * (1. / 30 - u * (5. / 66 - u * (691. / 2730 - u * 7. / 6))))))) / x;
  return given < 0.5 ? kPi * kPi / (sine * sine) - sum : sum;
}

// The sum of (q + k)^-s over k from 0: its first terms, and the rest by the formula of Euler and Maclaurin.
template <class T> INLINE T hurwitz_zeta(T s, T q) {
  if (s <= 1) return s == 1 ? infinity() : not_a_number();
  if (q <= 0 && q == floor(q)) return infinity();
  if (q <= 0 && s != floor(s)) return not_a_number();
  f64 x = q, sum = 0;
  for (int k = 0; k < 9 || x < 10; ++k, x += 1) sum += pow(x, -f64(s));
  const f64 term = pow(x, -f64(s));
  if (term == 0) return sum;
  // Each Bernoulli number B(2k) over (2k)!.
  const f64 factors[] = {1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160, -691. / 1307674368000, 1. / 74724249600, -3617. / 10670622842880000};
  sum += term * x / (f64(s) - 1) + term / 2;
  f64 derivative = term * s / x;
  for (int k = 0; k < 8; ++k) {
    sum += factors[k] * derivative;
    derivative *= (f64(s) + 2 * k + 1) * (f64(s) + 2 * k + 2) / (x * x);
  }
  return sum;
}

// e^(x^2) erfc(x). Where the factors would leave the range of f64, it is the asymptotic series.
template <class T> INLINE T scaled_erfc(T given) {
  const f64 x = given, u = 0.5 / (x * x);
  if (x < 25) return exp(x * x) * erfc(x);
  return 0.56418958354775628695 / x * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * (1 - 11 * u))))));
}

template <class T> INLINE T log_normal_cdf(T given) {
  const f64 t = given * 0.70710678118654752440;
  return given < -1 ? log(scaled_erfc(-t) / 2) - t * t : log1p(-erfc(t) / 2);
}

// An orthogonal polynomial, from that of degree 1 and the step from degrees k and k - 1 to the next.
template <class Step> INLINE f64 recurrence(f64 degree, f64 first, Step step) {
  if (!(degree >= 1 && degree < 0x1p63)) return degree > -1 && degree < 1;
  f64 before = 1, last = first;
  for (f64 k = 1; k + 1 <= degree && last == last; k += 1) {
    const f64 next = step(k, last, before);
    before = last, last = next;
  }
  return last;
}
template <class T> INLINE T chebyshev(T x, T degree, T first) {
  return recurrence(degree, first, [=](f64, f64 last, f64 before) { return 2 * x * last - before; });
}
template <class T> INLINE T hermite(T x, T degree, T scale) {
  return recurrence(degree, scale * x, [=](f64 k, f64 last, f64 before) { return scale * (x * last - k * before); });
}
template <class T> INLINE T laguerre(T x, T degree) {
  return recurrence(degree, 1 - f64(x), [=](f64 k, f64 last, f64 before) { return ((2 * k + 1 - x) * last - k * before) / (k + 1); });
}
template <class T> INLINE T legendre(T x, T degree) {
  return recurrence(degree, x, [=](f64 k, f64 last, f64 before) { return ((2 * k + 1) * x * last - k * before) / (k + 1); });
}
