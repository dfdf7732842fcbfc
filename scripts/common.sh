# Shared by the scripts in this folder: installing packages, building, and Python environments.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${DCP_BUILD_DIR:-$root/build}
preset=${CI:+ci}
preset=${preset:-release}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/dcp
# Each build folder has its own unity files. With relative paths, ccache sees that they are the same.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

# install_packages NAME...: installs the Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian or Ubuntu: assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# install_listed FILE: the same for a list in scripts/packages.
install_listed() {
  # shellcheck disable=SC2046
  install_packages $(sed 's/#.*//' "$root/scripts/packages/$1")
}

# use_clang_preset NAME: makes the functions below use that preset of CMakePresets.json, in a folder of its own.
use_clang_preset() {
  install_packages clang-22 libclang-rt-22-dev lld-22
  CXXFLAGS=$(clang_standard_library)
  export CXXFLAGS
  preset=$1
  build=${DCP_BUILD_DIR:-$root/build}-$1
}

# configure [CMAKE OPTION...]
configure() {
  # An older CMake would only say that it cannot read the presets. CMake checks the compiler.
  if ! cmake --list-presets -S "$root" &>/dev/null; then
    echo "dcp needs CMake 4.4 and GCC 16, or later ones. To get both without root, run" \
      "\`micromamba create -f environment.yml\` and activate the environment \`dcp\`." >&2
    exit 1
  fi
  install_listed build.txt
  # It holds nanobind and, since Debian has no Apache Arrow, the pyarrow wheel with Arrow's C++ libraries. The
  # Python module is built for the stable ABI, so every environment from 3.12 on can import it.
  if ! python_environment python 3.12; then
    echo "Using the system's Python, which serves for all but the comparisons with the peers" >&2
    install_packages python3-dev
    python_environment python
  fi
  cmake -S "$root" -B "$build" --preset "$preset" --log-level=WARNING \
    -DDCP_BUILD_PYTHON=ON -DPython_EXECUTABLE="$cache/python/bin/python" "$@"
}

# build_targets [TARGET...]: all of them by default.
build_targets() {
  configure
  cmake --build "$build" --parallel "$(nproc)" ${1:+--target "$@"}
}

# python_environment NAME [VERSION]: makes $cache/NAME from scripts/packages/NAME.pip, outside the checkout. The
# packages in NAME.alone.pip, if there is one, come without their dependencies.
# uv finds a Python of that version on this machine, or else downloads one.
python_environment() {
  local environment=$cache/$1 lists=$root/scripts/packages search=$PATH wanted
  wanted=$(cat "$lists/overrides.pip" "$lists/$1".*pip)
  [[ -f $environment/requirements.txt && $(<"$environment/requirements.txt") == "$wanted" ]] && return
  if [[ ! -x $cache/uv/bin/uv ]]; then
    install_packages python3-venv ca-certificates
    python3 -m venv "$cache/uv"
    "$cache/uv/bin/pip" install -q uv
  fi
  for inactive in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin; do search+=:$inactive; done
  echo "Installing the Python packages of $1.pip in $environment" >&2
  [[ -x $environment/bin/python ]] ||
    PATH=$search "$cache/uv/bin/uv" venv -q --clear --python "${2:->=3.10}" "$environment" || return
  local install=("$cache/uv/bin/uv" pip install -q --python "$environment")
  "${install[@]}" --overrides "$lists/overrides.pip" -r "$lists/$1.pip" || return
  [[ ! -f $lists/$1.alone.pip ]] || "${install[@]}" --no-deps -r "$lists/$1.alone.pip" || return
  echo "$wanted" >"$environment/requirements.txt"
}

# The option that gives clang the standard library of the default compiler, in place of Debian's older one.
clang_standard_library() { echo "--gcc-install-dir=$(dirname "$("${CXX:-c++}" -print-libgcc-file-name)")"; }

# megatron-core needs Python 3.12.
peer_environment() { python_environment peers 3.12; }
