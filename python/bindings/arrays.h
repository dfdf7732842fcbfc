// Hands C++ memory to Python with no copy.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <span>
#include <utility>

#include "bindings/bindings.h"

namespace dcp::python {

// A Python object that keeps `value` alive.
template <typename Value>
nb::capsule owner_of(Value value) {
  return {new Value(std::move(value)), [](void* held) noexcept { delete static_cast<Value*>(held); }};
}

// Makes arrays of one framework.
class ArrayMaker {
 public:
  // `from_dlpack` takes a DLPack capsule, as torch's does. None stands for NumPy.
  explicit ArrayMaker(nb::object from_dlpack) : from_dlpack_(std::move(from_dlpack)) {}

  // A capsule carries no stream, so memory on a device must have been handed over to the consumer's.
  template <typename T>
  nb::object operator()(T* data, std::span<const std::size_t> shape, nb::handle owner,
                        std::optional<int> device = {}) const {
    if (from_dlpack_.is_none())
      return nb::cast(nb::ndarray<nb::numpy, T>(data, shape.size(), shape.data(), owner));
    return from_dlpack_(nb::ndarray<T>(data, shape.size(), shape.data(), owner, nullptr, nb::dtype<T>(),
                                       device ? nb::device::cuda::value : nb::device::cpu::value,
                                       device.value_or(0)));
  }

 private:
  nb::object from_dlpack_;
};

}  // namespace dcp::python
