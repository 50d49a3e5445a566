#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rankfold {

/// An HDF5 file built in memory, so that the library never locks, truncates or half writes a real one.
/// Datasets are chunked and compressed. Use one at a time: most builds of HDF5 are not thread-safe.
class Hdf5Image {
 public:
  struct Axis {
    std::string scale;  // The dataset that labels it, if any.
    size_t size;
  };
  using Axes = std::vector<Axis>;
  struct Dataset {
    std::string path;
    Axes axes;
    std::string_view unit;
    std::string_view meaning;
  };

  explicit Hdf5Image(const std::string& run_id);
  ~Hdf5Image();

  Axis add_axis(const std::string& name, const std::vector<int64_t>& labels);
  void add(const Dataset& dataset, const std::vector<double>& values);
  void add(const Dataset& dataset, const std::vector<int64_t>& values);
  void add(const Dataset& dataset, const std::vector<uint8_t>& values);
  void add(const Dataset& dataset, const std::vector<std::string>& values);

  [[nodiscard]] std::string bytes() const;

 private:
  struct File;
  std::unique_ptr<File> file_;
};

}  // namespace rankfold
