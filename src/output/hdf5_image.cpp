#include "output/hdf5_image.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <stdexcept>

namespace rankfold {
namespace {

template <class Status>
Status succeeded(Status status) {
  if (status < 0) throw std::runtime_error("the HDF5 library failed");
  return status;
}

}  // namespace

class Hdf5Id {
 public:
  Hdf5Id(hid_t id) : id_(succeeded(id)) {}
  Hdf5Id(const Hdf5Id&) = delete;
  ~Hdf5Id() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

namespace {

hid_t create_in_memory() {
  const Hdf5Id access = H5Pcreate(H5P_FILE_ACCESS);
  succeeded(H5Pset_fapl_core(access, size_t{1} << 20, /*backing_store=*/false));
  return H5Fcreate("/dev/null/image", H5F_ACC_TRUNC, H5P_DEFAULT, access);  // A name that no file can have.
}

hid_t text_type(size_t size_bytes) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, size_bytes);
  H5Tset_cset(type, H5T_CSET_UTF8);
  H5Tset_strpad(type, H5T_STR_NULLPAD);
  return type;
}

void set_attribute(hid_t object, const char* name, std::string_view text) {
  if (text.empty()) return;
  const std::string copy(text);
  const char* letters = copy.c_str();
  const Hdf5Id type = text_type(H5T_VARIABLE);
  const Hdf5Id attribute =
      H5Acreate2(object, name, type, Hdf5Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT);
  succeeded(H5Awrite(attribute, type, &letters));
}

}  // namespace

struct Hdf5Image::File {
  Hdf5Id id = create_in_memory();

  void add(const Dataset& dataset, hid_t type, const void* values) const {
    constexpr hsize_t most_chunk_cells = 1 << 15;
    std::vector<hsize_t> shape;
    for (const Axis& axis : dataset.axes) shape.push_back(axis.size);
    const bool is_empty = std::count(shape.begin(), shape.end(), 0) > 0;
    const auto dimensions = static_cast<int>(shape.size());
    const Hdf5Id creation = H5Pcreate(H5P_DATASET_CREATE);
    succeeded(H5Pset_obj_track_times(creation, false));
    if (!is_empty) {
      std::vector<hsize_t> chunk = shape;
      chunk.back() = std::min(chunk.back(), most_chunk_cells);
      if (dimensions > 1) chunk.front() = std::min(chunk.front(), most_chunk_cells / chunk.back());
      succeeded(H5Pset_chunk(creation, dimensions, chunk.data()));
      succeeded(H5Pset_shuffle(creation));
      succeeded(H5Pset_deflate(creation, 1));
    }
    const Hdf5Id with_groups = H5Pcreate(H5P_LINK_CREATE);
    succeeded(H5Pset_create_intermediate_group(with_groups, 1));
    const Hdf5Id created = H5Dcreate2(id, dataset.path.c_str(), type,
                                      Hdf5Id(H5Screate_simple(dimensions, shape.data(), nullptr)),
                                      with_groups, creation, H5P_DEFAULT);
    if (!is_empty) succeeded(H5Dwrite(created, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    set_attribute(created, "units", dataset.unit);
    set_attribute(created, "description", dataset.meaning);
    for (unsigned dimension = 0; dimension < shape.size(); ++dimension) {
      const std::string& scale = dataset.axes[dimension].scale;
      if (!scale.empty())
        succeeded(H5DSattach_scale(created, Hdf5Id(H5Dopen2(id, scale.c_str(), H5P_DEFAULT)), dimension));
    }
  }
};

Hdf5Image::Hdf5Image(const std::string& run_id) : file_(std::make_unique<File>()) {
  set_attribute(file_->id, "run_id", run_id);
}

Hdf5Image::~Hdf5Image() = default;

Hdf5Image::Axis Hdf5Image::add_axis(const std::string& name, const std::vector<int64_t>& labels) {
  add({name, {{"", labels.size()}}}, labels);
  succeeded(H5DSset_scale(Hdf5Id(H5Dopen2(file_->id, name.c_str(), H5P_DEFAULT)), name.c_str()));
  return {name, labels.size()};
}

void Hdf5Image::add(const Dataset& dataset, const std::vector<double>& values) {
  file_->add(dataset, H5T_NATIVE_DOUBLE, values.data());
}
void Hdf5Image::add(const Dataset& dataset, const std::vector<int64_t>& values) {
  file_->add(dataset, H5T_NATIVE_INT64, values.data());
}
void Hdf5Image::add(const Dataset& dataset, const std::vector<uint8_t>& values) {
  file_->add(dataset, H5T_NATIVE_UINT8, values.data());
}

void Hdf5Image::add(const Dataset& dataset, const std::vector<std::string>& values) {
  constexpr size_t longest_bytes = 255;  // As a host's name. Only text of one width can be compressed.
  size_t width = 1;
  for (const std::string& value : values) width = std::clamp(value.size(), width, longest_bytes);
  std::string padded(width * values.size(), '\0');
  for (size_t index = 0; index < values.size(); ++index) values[index].copy(&padded[index * width], width);
  file_->add(dataset, Hdf5Id(text_type(width)), padded.data());
}

std::string Hdf5Image::bytes() const {
  succeeded(H5Fflush(file_->id, H5F_SCOPE_GLOBAL));
  std::string image(static_cast<size_t>(succeeded(H5Fget_file_image(file_->id, nullptr, 0))), '\0');
  succeeded(H5Fget_file_image(file_->id, image.data(), image.size()));
  return image;
}

}  // namespace rankfold
