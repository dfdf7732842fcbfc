// Writes a floating-point number with the fewest digits that read back as the same number.
//
// Cache names and the loader's state are hashes of these texts, so the notation must never change. It is
// Python's, with an exponent below 0.0001 and from 1e16 on. std::format's "{}" takes whichever notation is
// shorter, and so writes 0.0001 as "1e-04".
#pragma once

#include <format>
#include <string>

namespace dcp {

// A whole number has no decimal point: "2".
std::string float_text(double value);

// As Python's json.dumps writes it: "2.0", "NaN" or "-Infinity".
std::string json_float_text(double value);

}  // namespace dcp
