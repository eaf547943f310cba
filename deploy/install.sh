#!/usr/bin/env bash
# Installs Longhaul as a systemd service. It is safe to run again: it starts and stops no gateway, and changes nothing
# in /etc/longhaul. Each release has a folder of its own, so a running gateway never has its code changed under it.
set -euo pipefail
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

readonly home=/opt/longhaul cache=/var/cache/longhaul units=/etc/systemd/system
source=$(realpath "$(dirname "$0")/..")
python=
raw_instances=()

usage() {
    cat <<END
Usage: $0 [--python PATH] [--raw-ethernet NAME]...

In an offline bundle it needs no network. In a clone it first makes a bundle, with pip.

  --python PATH        The Python to run under. By default, the system's
  --raw-ethernet NAME  Let the instance longhaul@NAME use raw Ethernet, for SIMNET without IP
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 2
}

read_arguments() {
    while (($#)); do
        case $1 in
            -h | --help) usage && exit ;;
            --python)
                [[ ${2:-} ]] || fail "--python needs a path, such as /usr/bin/python3.12."
                python=$2
                ;;
            --raw-ethernet)
                [[ ${2:-} =~ ^[A-Za-z0-9][A-Za-z0-9_.-]*$ ]] ||
                    fail "--raw-ethernet needs an instance's name: NAME, for /etc/longhaul/NAME.toml."
                raw_instances+=("$2")
                ;;
            *) fail "$(printf %q "$1") is not an option. See --help." ;;
        esac
        shift 2
    done
}

check_host() {
    ((EUID == 0)) || fail "this needs root. To run Longhaul without a service, see docs/getting-started.md."
    local program
    for program in systemd-sysusers setpriv flock sha256sum; do
        command -v "$program" >/dev/null || fail "$program is missing. This needs systemd, util-linux and coreutils."
    done
}

check_bundle() {
    (cd "$source" && sha256sum --check --quiet --strict SHA256SUMS >&2) ||
        fail "the bundle in $source is damaged. Copy it again."
}

choose_python() {
    local version='' machine='' found
    [[ ! -f $source/target ]] || read -r version machine <"$source/target"
    found=$(command -v "${python:-python${version:-3}}") ||
        fail "${python:-python${version:-3}} was not found. Install it, or give its path with --python."
    python=$(realpath "$found")
    [[ ! $python =~ ^/(home|root|tmp|var/tmp|run/user)/ ]] ||
        fail "the service would not be able to see $python. Give a system-wide Python with --python."
    found=$("$python" -I -c 'import os, sys; print("%d.%d" % sys.version_info[:2], os.uname().machine)') ||
        fail "$python is not Python."
    [[ -z $version || $found == "$version $machine" ]] ||
        fail "this bundle is for Python $version $machine, and $python is $found. Make the bundle on a host like this."
}

make_bundle() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    "$python" "$source/deploy/bundle.py" "$scratch/bundle" >/dev/null
    source=$scratch/bundle
}

# The SBOM has a date in it, so it does not count towards what makes a release the same.
name_release() {
    local version digest
    version=$(sed -n 's/^longhaul-gateway==\([^ ]*\).*/\1/p' "$source/requirements.txt")
    digest=$({ echo "$python" && grep -v ' sbom\.cdx\.json$' "$source/SHA256SUMS"; } | sha256sum)
    release=$home/releases/$version-${digest:0:12}
}

# A virtual environment cannot be moved into place, so its last file says that it is whole.
install_release() {
    [[ ! -f $release/complete ]] || return 0
    echo "Installing into $release"
    rm -rf "$release"
    "$python" -I -m venv --without-pip "$release"
    local pip
    pip=$(grep -o 'tools/pip-.*\.whl$' "$source/SHA256SUMS") # the one that was checked, whatever lies beside it
    PIP_CONFIG_FILE=/dev/null "$release/bin/python" -I "$source/$pip/pip" --isolated install --quiet --no-cache-dir \
        --no-index --find-links "$source/wheels" --require-hashes --no-compile --no-warn-script-location \
        --requirement "$source/requirements.txt" ||
        fail "the wheels do not suit this host. Make the bundle on the same release of the same system."
    # The service cannot write here, and would otherwise compile every module at every start.
    "$release/bin/python" -I -m compileall -qq -j 0 -x '/(tests|testing|cuda|lexers|f2py|distutils)/' "$release/lib"
    mkdir "$release/share"
    cp -r --no-preserve=mode "$source"/{deploy,docs,grafana,README.md,requirements.txt,sbom.cdx.json} "$release/share"
    sync --file-system "$release"
    touch "$release/complete"
}

make_user() {
    install -D -m 644 "$source/deploy/systemd/sysusers.conf" /usr/local/lib/sysusers.d/longhaul.conf
    systemd-sysusers /usr/local/lib/sysusers.d/longhaul.conf
    # Set-group-ID, so that a new key or config belongs to the service's group.
    [[ -d /etc/longhaul ]] || install -d -m 2750 -g longhaul /etc/longhaul
    install -d -m 700 -o longhaul -g longhaul "$cache"
}

compile_kernels() {
    (cd / && LONGHAUL_CACHE=$cache HOME=/ setpriv --reuid longhaul --regid longhaul --clear-groups --no-new-privs \
        "$release/bin/longhaul" compile </dev/null 9>&-) ||
        fail "the user longhaul could not run $release/bin/longhaul. Any earlier release is still the current one."
}

make_current() {
    ln -sfn "$release" "$home/next"
    mv -T "$home/next" "$home/current"
    mkdir -p /usr/local/bin
    ln -sfn "$home/current/bin/longhaul" /usr/local/bin/longhaul
    install -D -m 644 "$source/deploy/systemd/longhaul@.service" "$units/longhaul@.service"
    install -D -m 644 "$source/deploy/systemd/sysctl.conf" /usr/local/lib/sysctl.d/60-longhaul.conf
    local name
    for name in "${raw_instances[@]}"; do
        install -D -m 644 "$source/deploy/systemd/raw-ethernet.conf" "$units/longhaul@$name.service.d/raw-ethernet.conf"
    done
}

tell_systemd() {
    if [[ ! -d /run/systemd/system ]]; then
        echo "systemd is not running, so the unit and the sysctl settings take effect at the next boot."
        return
    fi
    systemctl daemon-reload
    # All of the settings in their order, so that an administrator's own still win.
    /lib/systemd/systemd-sysctl --prefix=/net/core || echo "The sysctl settings were not applied." >&2
}

read_arguments "$@"
check_host
[[ ! -e $source/wheels ]] || check_bundle
choose_python
[[ -e $source/wheels ]] || make_bundle
mkdir -p "$home/releases"
exec 9<"$home"
flock --nonblock 9 || fail "another install.sh is running."
name_release
install_release
make_user
compile_kernels
make_current
tell_systemd
cat <<END
$home/current is $(basename "$release"). A gateway that is running keeps its release until it is restarted.
To add an exercise:
    longhaul init /etc/longhaul/NAME.toml --interface eth1 && chmod 640 /etc/longhaul/NAME.pem
    systemctl enable --now longhaul@NAME
END
