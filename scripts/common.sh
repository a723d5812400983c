# shellcheck shell=bash
# Shared by the scripts: installing packages, building, and getting real llama-server builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${LLAMA_BRACKET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/llama-bracket}

build_packages=(g++ cmake ninja-build pkg-config libcpp-httplib-dev libssl-dev zlib1g-dev libbrotli-dev
  nlohmann-json3-dev libcli11-dev libfmt-dev libboost-dev libvalijson-dev libstb-dev libyaml-cpp-dev doctest-dev
  libarchive-dev librapidcheck-dev openssl jq)

# The SDKs that the tests send through `record`.
client_packages=(openai==3.77.0 anthropic==2.25.0)

say() { printf '== %s\n' "$*" >&2; }

# The names of the tests that only scripts/nightly runs.
# shellcheck disable=SC2034
long_tests='[(]long[)]$'

step_times=()
step_name=
step_start=0

# step NAME: ends the step before it, and notes how long that took.
step() {
  [[ -z $step_name ]] || step_times+=("$(printf '%5d s  %s' $((SECONDS - step_start)) "$step_name")")
  step_name=$1 step_start=$SECONDS
  say "$1"
}

all_passed() {
  step "All passed in $SECONDS s"
  printf '%s\n' "${step_times[@]}" >&2
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so make sure that you have the likes of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure FOLDER [CMAKE OPTION]...
configure() {
  local folder=$1 generator=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
}

# build TARGET...
build() {
  install_packages "${build_packages[@]}"
  say "Building"
  configure "$root/build"
  cmake --build "$root/build" -j "$(nproc)" --target "$@" >&2
}

# Prints nothing when there is none.
conda_client() {
  command -v micromamba || command -v mamba || command -v conda || true
}

# conda_package NAME SPEC...: installs them once, under the cache.
conda_package() {
  local folder=$cache/$1
  [[ ! -f $folder/.complete ]] || return 0
  say "Getting ${*:2} from conda-forge, into $folder"
  mkdir -p "$cache"
  rm -rf "$folder"
  "$(conda_client)" create -y -q -p "$folder" --override-channels -c conda-forge "${@:2}" >&2 || return
  touch "$folder/.complete"
}

# Their Python lands in $cache/clients.
real_clients() {
  [[ $(cat "$cache/clients/.complete" 2>/dev/null) != "${client_packages[*]}" ]] || return 0
  say "Getting ${client_packages[*]}, into $cache/clients"
  python3 -m venv --clear "$cache/clients"
  "$cache/clients/bin/pip" install -q "${client_packages[@]}" >&2
  echo "${client_packages[*]}" >"$cache/clients/.complete"
}

# real_builds NUMBER...: each lands in $cache/llama-NUMBER.
real_builds() {
  local number
  for number in "$@"; do conda_package "llama-$number" "llama.cpp=$number=cpu*" || return; done
}
