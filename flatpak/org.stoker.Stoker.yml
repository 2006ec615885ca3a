app-id: org.stoker.Stoker
runtime: org.gnome.Platform
runtime-version: '51'
sdk: org.gnome.Sdk
command: stoker-app

finish-args:
  # The window.
  - --socket=wayland
  - --socket=fallback-x11
  - --share=ipc
  - --device=dri
  # Starts the bundled recorder on the host, where the programs to profile are. A sandbox sees
  # neither them nor perf_event_open.
  - --talk-name=org.freedesktop.Flatpak
  # Reads the host's source files for the source view, and its binaries to name the addresses in
  # other profilers' files. Saving goes through the file chooser and needs no permission.
  - --filesystem=host:ro
  # “host” leaves these out, and they are where people put captures.
  - --filesystem=/tmp
  - --filesystem=/var/tmp:ro

cleanup:
  - /include
  - /lib/pkgconfig
  - '*.a'

modules:
  - name: elfutils
    buildsystem: simple
    build-options:
      cflags: -std=gnu17 -Wno-error
    build-commands:
      - ./configure --prefix=/app --libdir=/app/lib --disable-nls --disable-demangler
        --disable-debuginfod --disable-libdebuginfod --without-bzlib
      - for part in lib libelf libcpu backends libebl libdwelf libdwfl libdw;
        do make -j "$FLATPAK_BUILDER_N_JOBS" -C $part || exit; done
      - for part in libelf libdw; do make -C $part install || exit; done
      - make install-pkgincludeHEADERS
      - install -D -m 644 -t /app/lib/pkgconfig config/libelf.pc config/libdw.pc
    sources:
      - type: archive
        url: https://sourceware.org/elfutils/ftp/0.192/elfutils-0.192.tar.bz2
        sha256: 616099beae24aba11f9b63d86ca6cc8d566d968b802391334c91df54eab416b4

  # The demangler, which is released only as a part of binutils.
  - name: libiberty
    buildsystem: simple
    subdir: libiberty
    build-options:
      cflags: -std=gnu17 -fPIC
    build-commands:
      - ./configure
      - make -j "$FLATPAK_BUILDER_N_JOBS" libiberty.a
      - install -D -m 644 -t /app/lib libiberty.a
      - install -D -m 644 -t /app/include/libiberty ../include/ansidecl.h ../include/demangle.h
        ../include/libiberty.h
    sources:
      - type: archive
        url: https://ftpmirror.gnu.org/gnu/binutils/binutils-2.44.tar.xz
        sha256: ce2017e059d63e67ddb9240e9d4ec49c2893605035cd60e92ad53177f4377237

  # Built by hand, as its CMake files are too old for CMake 4.
  - name: yajl
    buildsystem: simple
    subdir: src
    build-commands:
      - install -D -m 644 -t /app/include/yajl api/*.h
      - cc $CFLAGS -std=gnu17 -fPIC -I/app/include -c $(ls *.c | grep -v yajl_version.c)
      - mkdir -p /app/lib/pkgconfig && ar rcs /app/lib/libyajl.a *.o
      - >-
        printf '%s\n' 'Name: yajl' 'Description: JSON parser' 'Version: 2.1.0'
        'Cflags: -I/app/include' 'Libs: -L/app/lib -lyajl' >/app/lib/pkgconfig/yajl.pc
    sources:
      - type: archive
        url: https://github.com/lloyd/yajl/archive/refs/tags/2.1.0.tar.gz
        sha256: 3fb73364a5a30efe615046d07e6db9d09fd2b41c763c5f7d3bfb121cd5c5ac5a
      - type: patch
        path: yajl-lone-surrogate.patch

  # Built by hand, which needs neither CMake nor a recent Meson. It uses four files of Zycore.
  - name: zydis
    buildsystem: simple
    build-commands:
      - cc $CFLAGS -std=gnu17 -fPIC -Iinclude -Isrc -Izycore/include -c src/*.c
      - cd zycore/src && cc $CFLAGS -std=gnu17 -fPIC -I../include -c Allocator.c Format.c String.c Vector.c
      - mkdir -p /app/lib /app/include && ar qcs /app/lib/libZydis.a *.o zycore/src/*.o
      - cp -r include/Zydis zycore/include/Zycore /app/include
    sources:
      - type: archive
        url: https://github.com/zyantific/zydis/archive/refs/tags/v4.1.1.tar.gz
        sha256: 45c6d4d499a1cc80780f7834747c637509777c01dca1e98c5e7c0bfaccdb1514
      - type: archive
        url: https://github.com/zyantific/zycore-c/archive/refs/tags/v1.5.2.tar.gz
        sha256: 943f91eb9ab2a8cc01ab9f8b785e769a273502071e0ee8011cdfcaad93947cec
        dest: zycore

  # Only its aarch64 part.
  - name: capstone
    buildsystem: simple
    build-commands:
      - mkdir -p /app/lib/pkgconfig /app/include && cp -r include/capstone /app/include
      - cc $CFLAGS -std=gnu17 -fPIC -shared -Iinclude -DCAPSTONE_HAS_ARM64 -DCAPSTONE_USE_SYS_DYN_MEM
        *.c arch/AArch64/*.c -Wl,-soname,libcapstone.so.5 -o /app/lib/libcapstone.so.5
      - >-
        printf '%s\n' 'Name: capstone' 'Description: Disassembler' 'Version: 5.0.7'
        'Cflags: -I/app/include' >/app/lib/pkgconfig/capstone.pc
    sources:
      - type: archive
        url: https://github.com/capstone-engine/capstone/archive/refs/tags/5.0.7.tar.gz
        sha256: 6427a724726d161d1e05fb49fff8cd0064f67836c04ffca3c11d6d859e719caa

  - name: libtraceevent
    buildsystem: meson
    config-opts:
      - --libdir=lib
      - -Ddoc=false
    cleanup:
      - /lib/traceevent
    sources:
      - type: archive
        url: https://git.kernel.org/pub/scm/libs/libtrace/libtraceevent.git/snapshot/libtraceevent-1.8.4.tar.gz
        sha256: dc456d4d2bf4b4cd4d0c737d3374a8093f9e5ca18c1d7fc2279a4bf41e613121

  - name: stoker
    buildsystem: meson
    # The example program keeps its names and lines, as a program under development would.
    build-options:
      no-debuginfo: true
    config-opts:
      - --libdir=lib
      - -Dtests=false
    sources:
      - type: dir
        path: ..
        skip:
          - .git
          - .flatpak-builder
          - _build
