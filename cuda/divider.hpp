// Division by a fixed number, as a multiplication: a GPU has no instruction that divides integers.
#pragma once

#include "core/portability.hpp"

namespace manticore::gpu {

// It is exact while the dividend times the divisor is below 2^63.
class Divider {
 public:
  explicit Divider(int divisor)
      : divisor_(divisor), inverse_((std::uint64_t(1) << 63) / (divisor ? divisor : 1) + 1) {}

  struct Result {
    Index quotient;
    int remainder;
  };

  MC_KERNEL Result operator()(std::uint64_t dividend) const {
    const Index quotient = Index(static_cast<unsigned __int128>(2 * dividend) * inverse_ >> 64);
    return {quotient, int(unsigned(dividend) - unsigned(quotient) * divisor_)};
  }

 private:
  unsigned divisor_;
  std::uint64_t inverse_;
};

}  // namespace manticore::gpu
