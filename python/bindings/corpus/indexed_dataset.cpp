// A document takes well under a microsecond to read, so all that is done for each one is done here.
#include "dcp/dataset_identity.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <format>

#include "bindings/arrays.h"
#include "bindings/buffer.h"
#include "bindings/interruptible.h"
#include "dcp/internal/read_batch.h"
#include "dcp/manifest.h"

namespace dcp::python {
namespace {

// Counts a negative index from the end.
std::int64_t position(nb::handle index, std::int64_t size, const char* what) {
  const Py_ssize_t number = PyNumber_AsSsize_t(index.ptr(), PyExc_IndexError);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (number < -size || number >= size) {
    throw nb::index_error(
        std::format("there is no {} {}; there are {}, counted from 0", what, number, size).c_str());
  }
  return number < 0 ? number + size : number;
}

class Reader {
 public:
  explicit Reader(IdentifiedDataset opened)
      : dataset_(std::move(opened.dataset)),
        identity_(std::move(opened.identity)),
        empty_(nb::module_::import_("numpy").attr("empty")),
        dtype_(nb::module_::import_("numpy").attr("dtype")(name_of(index().dtype()))) {}

  const DatasetIndex& index() const { return dataset_.index(); }
  const std::string& identity() const { return identity_; }
  nb::object dtype() const { return dtype_; }

  nb::object read(nb::handle number, std::int64_t first, std::optional<std::int64_t> count) const {
    const std::int64_t sequence = position(number, std::ssize(index().lengths()), "sequence");
    const IndexedDataset::Place place = dataset_.find(sequence);
    const auto size = static_cast<std::int64_t>(place.tokens);
    if (first < 0 || first > size || count.value_or(0) < 0 || count.value_or(0) > size - first) {
      const __int128 end = count ? __int128{first} + *count : size;
      throw nb::index_error(
          std::format("sequence {} has {} tokens, so none from {} up to {}", sequence, size, first, end)
              .c_str());
    }
    nb::object tokens = empty_(count.value_or(size - first), dtype_);
    const Buffer memory(tokens, PyBUF_WRITABLE);
    if (!memory) throw nb::python_error();
    {
      const nb::gil_scoped_release release;
      dataset_.read(place, first, memory.as<std::byte>());
    }
    return tokens;
  }

  // The arrays are views of one, which is cheaper than an allocation for each.
  nb::list read_each(std::int64_t first, std::int64_t step, std::int64_t count) const {
    std::vector<std::int64_t> bounds = {0};
    std::vector<IndexedDataset::Place> places;
    for (std::int64_t i = 0; i < count; ++i) {
      places.push_back(dataset_.find(first + i * step));
      bounds.push_back(bounds.back() + static_cast<std::int64_t>(places.back().tokens));
    }
    const nb::object tokens = empty_(bounds.back(), dtype_);
    const Buffer memory(tokens, PyBUF_WRITABLE);
    if (!memory) throw nb::python_error();
    {
      const nb::gil_scoped_release release;
      const std::size_t width = size_of(index().dtype());
      ReadBatch::run([&] {
        for (std::int64_t i = 0; i < count; ++i) {
          dataset_.read(
              places[i], 0,
              memory.as<std::byte>().subspan(bounds[i] * width, (bounds[i + 1] - bounds[i]) * width));
        }
        return count;
      });
    }
    nb::list sequences;
    for (std::int64_t i = 0; i < count; ++i) sequences.append(tokens[nb::slice(bounds[i], bounds[i + 1])]);
    return sequences;
  }

 private:
  IndexedDataset dataset_;
  std::string identity_;
  nb::object empty_;
  nb::object dtype_;
};

// The mapped bytes of one of the index's arrays. Reads through them are unchecked, so all are checked first.
template <auto kArray>
auto index_bytes(const Reader& reader) {
  const std::span<const std::byte> bytes = (reader.index().*kArray)().bytes();
  if (!bytes.empty()) without_gil([&] { reader.index().check_all(); });
  return nb::ndarray<nb::numpy, const std::uint8_t>(bytes.data(), {bytes.size()}, owner_of(reader.index()));
}

}  // namespace

void bind_indexed_dataset(nb::module_& module) {
  module.def("position", position);
  module.def("absolute_prefix", [](const nb::bytes& prefix) {
    const std::string absolute = absolute_prefix({prefix.c_str(), prefix.size()});
    return nb::bytes(absolute.data(), absolute.size());
  });
  module.def("file_exists", [](const nb::bytes& name) {
    const std::string path(name.c_str(), name.size());
    const nb::gil_scoped_release release;
    return file_status(path).has_value();
  });
  nb::class_<Reader>(module, "IndexedDataset")
      .def(
          "__init__",
          [](Reader* self, const nb::bytes& prefix, bool mmap, const std::optional<std::string>& identity) {
            const auto open = [&, path = std::string(prefix.c_str(), prefix.size())] {
              const nb::gil_scoped_release release;
              const Access access = mmap ? Access::kMapped : Access::kPread;
              return identity ? reopen_identified(path, access, *identity) : open_identified(path, access);
            };
            new (self) Reader(open());
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("identity", &Reader::identity)
      .def("size", [](const Reader& self) { return self.index().sequence_count(); })
      .def("document_count", [](const Reader& self) { return self.index().document_count(); })
      .def("sequences_of",
           [](const Reader& self, std::uint64_t document) {
             const auto [first, end] = self.index().sequences_of(document);
             return nb::make_tuple(first, end);
           })
      .def("dtype", &Reader::dtype)
      .def("token_count", [](const Reader& self) { return self.index().token_count(); })
      .def("lengths", index_bytes<&DatasetIndex::lengths>)
      .def("document_bounds", index_bytes<&DatasetIndex::document_bounds>)
      .def("modes", index_bytes<&DatasetIndex::modes>)
      .def("read", &Reader::read, nb::arg(), nb::arg(), nb::arg().none())
      .def("read_each", &Reader::read_each);
}

}  // namespace dcp::python
