# Windows on x86-64, under wine. `run` sources this.
packages=(wine wine64 gcc-mingw-w64-x86-64-posix)
conda_platform=win-64 wheel_platform=win_amd64 suffix=.pyd
compiler=x86_64-w64-mingw32-gcc-posix
build_options=(-I "$prefix/include" -L "$prefix" -l "python${version/./}")

path() { printf 'Z:%s' "${1//\//\\}"; }

# Wine's own C runtime lacks functions that NumPy calls, so Python's copy of Microsoft's is used.
export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;ucrtbase=n,b'
WINEPATH=$(path "$prefix;Z:$prefix/Library/bin;Z:$prefix/Scripts") && export WINEPATH

# Python cannot start on some of the standard streams that wine makes of Linux's, but can on pipes.
windows() { : | wine "$@" 2>&1 | cat; }
python() { windows "$prefix/python.exe" "$@"; }
pyhmmk() { windows "$prefix/Scripts/pyhmmk.exe" "$@"; }
