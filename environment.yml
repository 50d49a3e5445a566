# What rankfold needs to build and test, for any Linux and without root. tools/demo.sh and tools/test.sh use it by themselves.
name: rankfold
channels: [conda-forge]
dependencies:
  - gxx 13.*
  - gcc 13.*
  - cmake >=3.22
  - ninja
  - mpich
  - tbb-devel
  - libsqlite >=3.35
  - hdf5 * nompi*
  - libhwloc >=2.4
  - libarchive
  - zlib
  - fmt
  - simdjson
  - nlohmann_json
  - cli11
  - libboost-headers
  - utfcpp
  - d3
  # For the tests.
  - gtest
  - pytest
  - h5py
  - pyyaml
  - selenium
  - zstd
  - shellcheck
  - pandas
