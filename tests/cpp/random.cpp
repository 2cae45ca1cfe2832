#include "kernels/random.hpp"

#include <numbers>

#include "check.hpp"

using namespace manticore;
using namespace manticore::tests;

// The known answers that Random123 publishes.
TEST(threefry_gives_the_published_words) {
  const auto gives = [](Words key, Words counter, Words expected) {
    const Words found = threefry(key, counter);
    return found.first == expected.first && found.second == expected.second;
  };
  CHECK(gives({0, 0}, {0, 0}, {0x6b200159, 0x99ba4efe}));
  CHECK(gives({~0u, ~0u}, {~0u, ~0u}, {0x1cb996fc, 0xbb002be7}));
  CHECK(gives({0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}, {0xc4923a9c, 0x483df7a0}));
}

TEST(the_series_agree_with_the_maths_library) {
  for (std::uint64_t word = 0; word < 1ull << 32; word += 1 + word / 1000) {
    const double uniform = double(word >> 1 | 1) / 2147483648.0;
    CHECK(std::abs(log_uniform<double>(word) - std::log(uniform)) < 1e-7);
    const double angle = std::numbers::pi * std::int32_t(word) / 2147483648.0;
    const Complex<double> point = direction<double>(word);
    CHECK(std::hypot(point.re - std::cos(angle), point.im - std::sin(angle)) < 1e-6);
  }
  CHECK(log_uniform<float>(~0u) <= 0);
}

TEST(white_modes_are_hermitian_with_unit_power) {
  for (int n : {3, 4}) {
    for (int i = 0; i < n * n * n; ++i) {
      const Mode mode{i / (n * n), i / n % n, i % n};
      const Mode mirror{(n - mode.x) % n, (n - mode.y) % n, (n - mode.z) % n};
      double power = 0;
      for (std::uint32_t draw = 0; draw < 10000; ++draw) {
        const auto a = white_mode<float>({draw, 7}, n, mode);
        const auto b = white_mode<float>({draw, 7}, n, mirror);
        CHECK(a.re == b.re && a.im == -b.im);
        power += (a.re * a.re + a.im * a.im) / 10000;
      }
      CHECK(std::abs(power - 1) < 0.06);
    }
  }
}
