# shellcheck shell=bash
# Installs what is missing. Sourced by ./dev from the repository's root; each function is quick when nothing is.

CACHE_DIR="${XDG_CACHE_HOME:-$HOME/.cache}/tunebench"

# python3-dev is for Inductor, which compiles against Python.h.
BUILD_PACKAGES=(
  g++ cmake ninja-build ccache mold pkg-config git python3-venv python3-dev ca-certificates
  qt6-base-dev qt6-svg-dev qt6-qpa-plugins libgl-dev libqcustomplot-dev fonts-dejavu-core fonts-open-sans
  libyaml-dev libsimdjson-dev libisal-dev nlohmann-json3-dev libcli11-dev libfmt-dev libsqlite3-dev
  nettle-dev libpcre2-dev librapidcheck-dev libbenchmark-dev
)
# shellcheck disable=SC2034  # read by ./dev
LINT_PACKAGES=(clang-format-19 clang-tidy-22 shellcheck)
# shellcheck disable=SC2034
SANITIZER_PACKAGES=(clang-22 libclang-rt-22-dev llvm-22)
# shellcheck disable=SC2034
DISPLAY_PACKAGES=(xvfb xauth xdotool)
# shellcheck disable=SC2034
CLUSTER_PACKAGES=(openssh-client openssh-server slurm-wlm munge)

say() { printf '==> %s\n' "$*" >&2; }
fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed for you. You need the equivalents of: $*"
    return
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing with apt-get: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "that needs root, and there is no sudo. Have those packages installed, then try again."
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# For servers that only the tests should start: Debian would otherwise start each, and sshd would face the network.
install_without_services() {
  local as_root=() unit units=()
  ((EUID == 0)) || as_root=(sudo)
  if [[ -d /run/systemd/system ]]; then
    for unit in ssh.service ssh.socket munge.service slurmctld.service slurmd.service; do
      systemctl cat "$unit" &>/dev/null || units+=("$unit")
    done
  fi
  if ((${#units[@]})); then
    say "Masking ${units[*]}, so that installing starts no service. To use one, \`systemctl unmask\` it."
    "${as_root[@]}" systemctl mask "${units[@]}" >&2
  fi
  install_packages "$@"
}

# Sets PYTHON. An interpreter named by TUNEBENCH_PYTHON belongs to the user: nothing is installed into it.
set_up_python() {
  if [[ -n ${TUNEBENCH_PYTHON:-} ]]; then
    PYTHON=$TUNEBENCH_PYTHON
    return
  fi
  local venv="$CACHE_DIR/venv" system_python=/usr/bin/python3
  PYTHON="$venv/bin/python"
  # The copy is made last, so an interrupted installation is taken up again.
  if [[ -x $PYTHON ]] && cmp -s tools/requirements.txt "$venv/requirements.txt"; then
    return
  fi
  say "Installing PyTorch and the rest of tools/requirements.txt into $venv (about 6 GB)."
  say "To use an environment of your own instead, set TUNEBENCH_PYTHON to its interpreter."
  [[ -x $system_python ]] || system_python=python3
  [[ -x $PYTHON && -x $venv/bin/pip ]] || "$system_python" -m venv --clear "$venv"
  "$PYTHON" -m pip install --disable-pip-version-check --no-cache-dir --no-deps -r tools/requirements.txt >&2
  cp tools/requirements.txt "$venv/requirements.txt"
}

need_modules() {
  local module
  for module in "$@"; do
    "$PYTHON" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$module" ||
      fail "$PYTHON has no $module. Install it there, or unset TUNEBENCH_PYTHON to use the pinned environment."
  done
}

set_up() {
  install_packages "${BUILD_PACKAGES[@]}" "$@"
  set_up_python
}
