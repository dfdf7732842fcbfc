// An array's memory by Python's buffer protocol, which costs a fraction of what nb::ndarray does.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string_view>
#include <type_traits>

namespace dcp::python {

class Buffer {
 public:
  // `flags` are PyObject_GetBuffer()'s. If the object cannot meet them, this is false, with Python's error
  // set.
  Buffer(nanobind::handle object, int flags) { PyObject_GetBuffer(object.ptr(), &view_, flags); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  explicit operator bool() const { return view_.obj != nullptr; }
  // Whether it is a flat array of T, given PyBUF_FORMAT. A foreign byte order or alignment has a longer
  // format.
  template <typename T>
  bool holds() const {
    constexpr std::string_view kCodes = std::is_floating_point_v<T> ? "fd"
                                        : std::is_signed_v<T>       ? "bhilq"
                                                                    : "BHILQ";
    if (view_.ndim != 1 || view_.itemsize != sizeof(T)) return false;
    const std::string_view format = view_.format;
    return format.size() == 1 && kCodes.contains(format);
  }
  template <typename T>
  std::span<T> as() const {
    return {static_cast<T*>(view_.buf), view_.len / sizeof(T)};
  }

 private:
  Py_buffer view_{};
};

}  // namespace dcp::python
