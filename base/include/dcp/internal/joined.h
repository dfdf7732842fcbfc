// Joins the items of a range into one text, which std::format can do only with ", " between them.
#pragma once

#include <format>
#include <iterator>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "dcp/internal/float_text.h"

namespace dcp {

template <std::ranges::input_range Items>
std::string joined(Items&& items, std::string_view separator) {
  static_assert(!std::floating_point<std::ranges::range_value_t<Items>>, "Convert them with float_text");
  std::string text;
  for (std::string_view before; const auto& item : items)
    std::format_to(std::back_inserter(text), "{}{}", std::exchange(before, separator), item);
  return text;
}

}  // namespace dcp
