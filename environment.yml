# Everything that dcp's build needs, without root:
#   micromamba create -f environment.yml && micromamba activate dcp
#   pip install --no-build-isolation .                                     # dcp_data and the commands
#   cmake -B build -G Ninja && cmake --build build && ctest --test-dir build  # or the C++ libraries
name: dcp
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Tools
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - pkg-config
  # Libraries
  - cli11
  - fmt
  - isa-l
  - libboost-devel
  - libcurl
  - libhwy
  - libparquet
  - libsentencepiece
  - nlohmann_json
  - pcre2
  - simdjson
  - tbb-devel
  - tomlplusplus
  - xxhash
  - zlib
  - zstd
  # Python
  - python >=3.10
  - jinja2 >=3.1.6
  - nanobind >=2.9
  - numpy
  - patchelf
  - pip
  - scikit-build-core >=0.11
  # Tests
  - gmock
  - gtest
  - pyarrow-core
  - pytest
