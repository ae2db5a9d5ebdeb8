# Sourced by the other scripts: makes .venv hold the project at its pinned versions. Usage: ensure_venv [dev]

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    local candidate
    for candidate in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Overnight needs Python 3.11 or newer. Install it, or set PYTHON to its path." >&2
    return 2
}

# pyenv builds Python without optimizations, and the tests take far longer on it than on the system's build.
faster_twin() {
    local release='import ensurepip, sys; print(sys.version_info[:2])'
    if [[ -z ${PYTHON:-} && $("$1" -m sysconfig) != *--enable-optimizations* &&
        $(/usr/bin/python3 -c "$release" 2>/dev/null) = "$("$1" -c "$release" 2>&1)" ]]; then
        echo /usr/bin/python3
    else
        echo "$1"
    fi
}

pip_install() {
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

install_base() {
    pip_install --constraint constraints.txt --editable .
}

# Most of the libraries' files are never imported, and the tests compile the rest as they go.
# uv takes seconds where pip takes a minute, but only pip knows of an index that its own settings name.
install_dev() {
    local project=(--constraint constraints.txt --editable '.[dev]')
    if [[ $("$venv/bin/python" -m pip config list) != *.index-url* ]] && pip_install uv &&
        "$venv/bin/uv" pip install --quiet --native-tls --link-mode=copy --python "$venv" "${project[@]}"; then
        return
    fi
    pip_install --no-compile "${project[@]}"
}

# A virtual environment holds its own path, so a checkout that was moved needs a new one.
is_current() {
    [[ -x $venv/bin/python && -f $venv/installed-$1 && $(<"$venv/installed-$1") = "$wanted" ]]
}

install() {
    is_current "$1" && return
    echo "Installing Overnight's libraries into $venv (first use only; about a minute)…" >&2
    if ! is_current base && ! "$python" -m venv --clear "$venv" >&2; then
        echo "Python could not make a virtual environment. On Debian and Ubuntu: apt install python3-venv" >&2
        return 2
    fi
    if ! (cd "$root" && "install_$1" >&2); then
        echo "pip could not install the libraries. Check the network, then run this again." >&2
        return 2
    fi
    echo "$wanted" | tee "$venv/installed-base" >"$venv/installed-$1"
}

ensure_venv() {
    local kind=${1:-base}
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    is_current "$kind" && return
    python=$(find_python)
    [[ $kind = base ]] || python=$(faster_twin "$python")
    (
        # Two first commands may start at once. The lock belongs to the open file, so it outlives this Python.
        "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
        install "$kind"
    ) 9<"$root/scripts/_venv.sh"
}
