#include "dcp/internal/float_text.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <random>

namespace dcp::test {
namespace {

TEST(FloatText, ChangesToAnExponentWherePythonDoes) {
  EXPECT_EQ(float_text(0), "0");
  EXPECT_EQ(float_text(0.0001), "0.0001");
  EXPECT_EQ(float_text(-0.00009), "-9e-05");
  EXPECT_EQ(float_text(100000), "100000");
  EXPECT_EQ(float_text(9999999999999998.0), "9999999999999998");
  EXPECT_EQ(float_text(1e16), "1e+16");
  EXPECT_EQ(json_float_text(1e15), "1000000000000000.0");
  EXPECT_EQ(json_float_text(-0.0), "-0.0");
  EXPECT_EQ(json_float_text(-std::numeric_limits<double>::infinity()), "-Infinity");
}

TEST(FloatText, ReadsBackAsTheSameNumber) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const auto value = std::bit_cast<double>(random());
    if (std::isnan(value)) continue;
    ASSERT_EQ(std::strtod(float_text(value).c_str(), nullptr), value);
  }
}

}  // namespace
}  // namespace dcp::test
