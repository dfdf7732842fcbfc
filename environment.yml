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
  - cmake >=4.4
  - gcc >=16
  - gxx >=16
  - ninja
  - pkg-config
  # Libraries
  - cli11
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
  - numpy
  - patchelf
  - auditwheel
  - pip
  # Tests
  - gmock
  - gtest
  - pyarrow-core
  - pytest
  # PyPI has the latest releases of these two before conda-forge does.
  - pip:
      - nanobind>=3.1,<4
      - scikit-build-core>=1.2
