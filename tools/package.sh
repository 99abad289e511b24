#!/usr/bin/env bash
# usage: package.sh BUILD_FOLDER PYTHON OUT KIND... Writes packages into OUT. Run from the root.
# The kinds are deb, tarball, wheel and proof.
set -euo pipefail
umask 022

build=$(realpath "$1")
python=$2
destination=$3
version=$("$build/bin/tunebench" --version | awk '{ print $NF }')
stage=$(mktemp -d "$build/packaging.XXXXXX")
trap 'rm -rf "$stage"' EXIT
out=$stage/packages
mkdir "$out"

install_into() {
  local prefix=$1 program=$build/bin/tunebench
  cmake --install "$build" --prefix "$prefix" --strip >/dev/null
  "$program" manual | gzip -9n | install -Dm644 /dev/stdin "$prefix/share/man/man1/tunebench.1.gz"
  "$program" completion bash | install -Dm644 /dev/stdin "$prefix/share/bash-completion/completions/tunebench"
  "$program" completion fish | install -Dm644 /dev/stdin "$prefix/share/fish/vendor_completions.d/tunebench.fish"
  "$program" completion zsh | install -Dm644 /dev/stdin "$prefix/share/zsh/vendor-completions/_tunebench"
  mkdir -p "$prefix/share/doc/tunebench"
  cp -r README.md CHANGELOG.md LICENSE docs "$prefix/share/doc/tunebench"
}

make_deb() {
  local root=$stage/deb libraries
  install_into "$root/usr"
  cat tools/packaging/copyright LICENSE >"$root/usr/share/doc/tunebench/copyright"
  install -D tools/packaging/prerm "$root/DEBIAN/prerm"
  # Only the programs: what is in lib/tunebench links the user's torch. The tool insists on a debian/control.
  install -D /dev/null "$stage/debian/control"
  libraries=$(cd "$stage" && dpkg-shlibdeps -O "$root"/usr/bin/* 2>"$stage/log") || { cat "$stage/log" >&2 && false; }
  sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@KIB@/$(du -sk "$root" | cut -f1)/" \
    -e "s/@LIBRARIES@/${libraries#*=}/" tools/packaging/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group --build "$root" "$out" >/dev/null
}

# It brings every library and their loader, since clusters often run an older system, and their users are not root.
install_headless() {
  local root=$1 library owner
  install_into "$root"
  rm -rf "$root"/{bin/tunebench-gui,share/applications,share/icons}
  mv "$root/bin" "$root/libexec"
  install -D tools/packaging/launcher "$root/bin/tunebench"
  mkdir -p "$root/lib/program" "$root/share/doc/tunebench/libraries"
  while read -r library; do
    case ${library##*/} in
    ld-*) cp -L "$library" "$root/libexec/loader" ;;
    *) cp -L "$library" "$root/lib/program" ;;
    esac
    owner=$(dpkg-query -S "*/$(basename "$(realpath "$library")")" | cut -d: -f1 | sed -n 1p)
    cp -L "/usr/share/doc/$owner/copyright" "$root/share/doc/tunebench/libraries/$(dpkg-query -W -f '${source:Package}_${source:Upstream-Version}\n' "$owner" | sed -n 1p)"
  done < <(ldd "$build/bin/tunebench" | grep -o '/[^ ]*')
}

archive() { tar -C "$stage" --owner=0 --group=0 --exclude=__pycache__ -czf "$out/$1.tar.gz" "$1"; }

make_tarball() {
  local name
  name=tunebench-$version-headless-$(uname -m)
  install_headless "$stage/$name"
  archive "$name"
}

make_proof() {
  local name=tunebench-gpu-proof
  install_headless "$stage/$name/tunebench"
  cp -r tools/gpu_proof tools/packaging/prove "$stage/$name"
  archive $name
}

make_wheel() {
  mkdir "$stage/python" # setuptools writes beside its sources
  cp -r profiling/python/{pyproject.toml,src} LICENSE "$stage/python"
  "$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation -w "$out" "$stage/python"
}

for kind in "${@:4}"; do "make_$kind"; done
mkdir -p "$destination"
for file in "$out"/*; do
  mv "$file" "$destination"
  echo "$destination/${file##*/}"
done
