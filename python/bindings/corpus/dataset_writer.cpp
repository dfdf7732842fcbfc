// A document takes well under a microsecond to write, so all that is done for each one is done here.
#include "dcp/dataset_writer.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <format>
#include <utility>

#include "bindings/bindings.h"
#include "bindings/buffer.h"
#include "bindings/interruptible.h"
#include "dcp/error.h"

namespace dcp::python {
namespace {

// narrow_list() and narrow_array() give nothing unless all the values are plain integers that a Token holds.
template <typename Token>
std::optional<std::vector<Token>> narrow_list(nb::handle list) {
  std::vector<Token> ids(PyList_Size(list.ptr()));
  for (Py_ssize_t i = 0; i < std::ssize(ids); ++i) {
    PyObject* const item = PyList_GetItem(list.ptr(), i);
    if (!PyLong_CheckExact(item)) return std::nullopt;
    int overflow = 0;
    const std::int64_t id = PyLong_AsLongLongAndOverflow(item, &overflow);
    if (overflow != 0 || !std::in_range<Token>(id)) return std::nullopt;
    ids[i] = static_cast<Token>(id);
  }
  return ids;
}

template <typename Token>
std::optional<std::vector<Token>> narrow_array(const Buffer& array) {
  if (!array.holds<std::int64_t>()) return std::nullopt;
  const std::span given = array.as<const std::int64_t>();
  bool fits = true;
  for (const std::int64_t id : given) fits &= std::in_range<Token>(id);
  if (!fits) return std::nullopt;
  return std::vector<Token>(given.begin(), given.end());
}

template <typename T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
std::span<const T> elements_of(const Vector<T>& array) {
  return {array.data(), array.size()};
}

// The GIL stays held while documents are added, since no two calls of a DatasetWriter may overlap.
class Writer {
 public:
  using Lengths = std::optional<std::vector<std::int64_t>>;

  Writer(std::string prefix, DType dtype, bool multimodal)
      : prefix_(std::move(prefix)), multimodal_(multimodal), writer_(prefix_, dtype, multimodal) {}

  // Returns false, and adds nothing, for tokens that NumPy must convert or refuse first.
  bool add_document(nb::handle tokens, const Lengths& lengths, const std::vector<std::int8_t>& modes) {
    if (PyBytes_Check(tokens.ptr())) return false;  // NumPy takes them for text.
    return visit_dtype(writer().dtype(), [&]<typename Token>(Token) {
      std::optional<std::vector<Token>> ids;
      if (PyList_Check(tokens.ptr())) {
        if constexpr (std::is_integral_v<Token>) ids = narrow_list<Token>(tokens);
      } else if (const Buffer array(tokens, PyBUF_ND | PyBUF_FORMAT); !array) {
        PyErr_Clear();
      } else if (array.holds<Token>()) {
        add(array.as<const Token>(), lengths, modes);
        return true;
      } else if constexpr (std::is_integral_v<Token>) {
        ids = narrow_array<Token>(array);
      }
      if (ids) add<Token>(*ids, lengths, modes);
      return ids.has_value();
    });
  }

  void add_documents(const Vector<std::uint8_t>& bytes, const Vector<std::int32_t>& lengths) {
    check_lengths(elements_of(lengths), bytes.size() / size_of(writer().dtype()));
    if (multimodal_) throw UsageError(prefix_ + ": a multimodal dataset needs add_document(), for its modes");
    std::vector<std::int32_t> sequences(lengths.data(), lengths.data() + lengths.size());
    std::erase(sequences, 0);
    std::vector<std::uint32_t> counts(lengths.size());
    std::ranges::transform(elements_of(lengths), counts.begin(),
                           [](std::int32_t length) { return length != 0; });
    const DocumentBlock block{std::as_bytes(elements_of(bytes)), sequences, counts};
    writer().write(writer().reserve(block), block);
  }

  // An upload can take minutes, so other threads may run, but may not use this writer.
  void finish() {
    DatasetWriter& finishing = writer();
    is_finishing_ = true;
    try {
      without_gil([&] { finishing.finish(); });
    } catch (const Error&) {
      is_finishing_ = false;
      throw;
    }
  }

 private:
  DatasetWriter& writer() {
    if (is_finishing_) throw UsageError(prefix_ + ": this writer is closed");
    return writer_;
  }

  template <typename Length>
  void check_lengths(std::span<const Length> lengths, std::size_t tokens) const {
    const auto is_wrong = [&](Length length) { return length < 0 || std::cmp_greater(length, tokens); };
    if (std::ranges::any_of(lengths, is_wrong) ||
        std::cmp_not_equal(std::ranges::fold_left(lengths, std::int64_t{0}, std::plus()), tokens)) {
      throw UsageError(std::format("{}: the lengths do not divide up the {} tokens", prefix_, tokens));
    }
  }

  template <typename Token>
  void add(std::span<const Token> ids, const Lengths& given, const std::vector<std::int8_t>& modes) {
    const std::int64_t whole = std::ssize(ids);
    const std::span<const std::int64_t> lengths = given ? *given : std::span(&whole, ids.empty() ? 0 : 1);
    check_lengths(lengths, ids.size());
    if (modes.size() != (multimodal_ ? lengths.size() : 0)) {
      throw UsageError(prefix_ + ": only a multimodal dataset has modes, one for each sequence");
    }
    for (std::size_t i = 0; i < lengths.size(); ids = ids.subspan(lengths[i++])) {
      writer().add_sequence(ids.first(lengths[i]), multimodal_ ? modes[i] : std::int8_t{0});
    }
    writer().end_document();
  }

  std::string prefix_;
  bool multimodal_;
  DatasetWriter writer_;
  bool is_finishing_ = false;
};

}  // namespace

void bind_dataset_writer(nb::module_& module) {
  module.def("dtype_for_vocabulary", [](std::int64_t size) { return name_of(dtype_for_vocabulary(size)); });
  nb::class_<Writer>(module, "DatasetWriter")
      .def("__init__",
           [](Writer* self, const nb::bytes& prefix, const std::string& dtype, bool multimodal) {
             const std::optional<DType> type = dtype_named(dtype);
             if (!type) throw UsageError("a dataset cannot hold " + dtype);
             new (self) Writer({prefix.c_str(), prefix.size()}, *type, multimodal);
           })
      .def("add_document", &Writer::add_document, nb::arg().none(), nb::arg().none(), nb::arg())
      .def("add_documents", &Writer::add_documents)
      .def("finish", &Writer::finish);
}

}  // namespace dcp::python
