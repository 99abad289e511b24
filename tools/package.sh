#!/usr/bin/env bash
# usage: package.sh BUILD_FOLDER PYTHON OUT KIND... Writes packages into OUT. Run from the root.
# The kinds are deb, tarball, wheel, linux_wheel, window_wheel and proof.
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

# usage: keep_terms FOLDER LIBRARY. Copies the licence terms of the package that a library came from.
keep_terms() {
  local owner
  owner=$(dpkg-query -S "*/$(basename "$(realpath "$2")")" | cut -d: -f1 | sed -n 1p)
  mkdir -p "$1/common-licenses"
  cp -L /usr/share/common-licenses/{Apache-2.0,GPL-2,GPL-3,LGPL-2.1,LGPL-3} "$1/common-licenses" # which they refer to
  cp -L "/usr/share/doc/$owner/copyright" "$1/$(dpkg-query -W -f '${source:Package}_${source:Upstream-Version}\n' "$owner" | sed -n 1p)"
}

libraries_of() { ldd "$@" | grep '^\s' | grep -o '/[^ ]*' | sort -u; }

# It brings every library and their loader, since clusters often run an older system, and their users are not root.
install_headless() {
  local root=$1 library
  install_into "$root"
  rm -rf "$root"/{bin/tunebench-gui,share/applications,share/icons}
  mv "$root/bin" "$root/libexec"
  install -D tools/packaging/launcher "$root/bin/tunebench"
  mkdir -p "$root/lib/program"
  while read -r library; do
    case ${library##*/} in
    ld-*) cp -L "$library" "$root/libexec/loader" ;;
    *) cp -L "$library" "$root/lib/program" ;;
    esac
    keep_terms "$root/share/doc/tunebench/libraries" "$library"
  done < <(libraries_of "$build/bin/tunebench")
  # The collector is loaded into the user's Python, so it must do with the glibc that is there.
  if [[ -f $root/lib/tunebench/libtunebench_collector.so ]]; then
    cmake --build "$build" --target portable_collector >&2
    cp "$build/portable/libtunebench_collector.so" "$root/lib/tunebench"
  fi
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

pip_wheel() { "$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation "$@"; }

make_wheel() {
  mkdir "$stage/python" # setuptools writes beside its sources
  cp -r profiling/python/{pyproject.toml,src} LICENSE "$stage/python"
  pip_wheel -w "$out" "$stage/python"
}

# usage: wheel_with PROGRAMS PIP_ARGUMENT... Builds a project's wheel, and adds a folder of programs to it.
wheel_with() {
  local work
  work=$(mktemp -d "$stage/wheel.XXXXXX")
  pip_wheel -w "$work" "${@:2}"
  "$python" -m wheel unpack -d "$work/tree" "$work"/*.whl >/dev/null
  cp -rT "$1" "$(echo "$work"/tree/*)/tunebench_programs"
  sed -i "s/^Tag: .*/Tag: py3-none-manylinux_2_28_$(uname -m)/; s/^Root-Is-Purelib: .*/Root-Is-Purelib: false/" "$work"/tree/*/*.dist-info/WHEEL
  mkdir -p "$out/linux"
  "$python" -m wheel pack -d "$out/linux" "$work"/tree/* >/dev/null
}

make_linux_wheel() {
  local root=$stage/programs
  install_headless "$root"
  # The native runner fits one torch and this system's C++ library, so `tunebench build-native` builds it where it runs.
  rm -f "$root"/lib/tunebench/{tunebench-native,libtunebench_cuda_graph.so,torch-version.txt}
  wheel_with "$root" --config-settings wheel.cmake=false .
}

# It installs into the command line's folder, whose loader, libraries and runner it uses.
make_window_wheel() {
  local root=$stage/window project=$stage/window-project qt plugin plugins=() library font
  install -Ds "$build/bin/tunebench-gui" "$root/lib/window/tunebench-gui"
  install -D tools/packaging/window_launcher "$root/bin/tunebench-gui"
  install -D tools/packaging/window_launcher "$root/libexec/tunebench-gui" # where the command line looks
  printf '[Paths]\nPlugins = ../lib/window/plugins\n' >"$root/libexec/qt.conf"
  qt=$(qmake6 -query QT_INSTALL_PLUGINS)
  for plugin in platforms/libq{xcb,offscreen} iconengines/libqsvgicon imageformats/libqsvg \
    platforminputcontexts/lib{compose,ibus}platforminputcontextplugin; do
    install -Dm644 "$qt/$plugin.so" "$root/lib/window/plugins/$plugin.so"
    plugins+=("$qt/$plugin.so")
  done
  while read -r library; do
    cp -L "$library" "$root/lib/window"
    keep_terms "$root/share/doc/tunebench-gui/libraries" "$library"
  done < <(comm -23 <(libraries_of "$build/bin/tunebench-gui" "${plugins[@]}") <(libraries_of "$build/bin/tunebench"))
  for font in /usr/share/fonts/truetype/{open-sans/OpenSans-{Regular,Semibold,Bold},dejavu/DejaVuSans{,Mono}}.ttf; do
    install -Dm644 -t "$root/share/tunebench/fonts" "$font"
    keep_terms "$root/share/doc/tunebench-gui/libraries" "$font"
  done
  mkdir "$project"
  sed "s/@VERSION@/$version/" tools/packaging/window.toml >"$project/pyproject.toml"
  cp /usr/share/common-licenses/GPL-3 "$project/COPYING"
  cat tools/packaging/window_notice LICENSE >"$project/NOTICE"
  wheel_with "$root" "$project"
}

for kind in "${@:4}"; do "make_$kind"; done
while read -r file; do
  mkdir -p "$(dirname "$destination/$file")"
  mv "$out/$file" "$destination/$file"
  echo "$destination/$file"
done < <(find "$out" -type f -printf '%P\n' | sort)
