# Makes Debian roots, and runs commands in them.
#
# Every mount is made in a private namespace that ends with its command. The script itself sees
# none, so it cannot delete anything through one.

SUITE=bookworm
# The same in every root, since cargo rebuilds what has moved.
RUST=/usr/local/rust
CARGO=/usr/local/cargo
USER_ID=1000
# The host's variables that say how to reach a registry, and whom to trust on the way.
SETTINGS='^((https?|all|no)_proxy|cargo_(http|net|registry|registries)_.*|pip_.*|npm_config_.*'
SETTINGS+='|go(proxy|noproxy|sumdb|nosumdb|private|insecure)|maven_(opts|args)|java_tool_options'
SETTINGS+='|ssl_cert_(file|dir)|(curl|requests)_ca_bundle|node_extra_ca_certs)$'

say() { echo "tests/fresh-root: $*" >&2; }

fail() {
    say "$@"
    exit 1
}

remove() { rm -rf --one-file-system "$@"; }

# Makes the two roots of which all others are copies. `minimal` is like Debian's image, and
# `compiler` is like Rust's.
make_bases() {
    local mirror
    mkdir -p "$cache"/{bases,debs/partial,registry,builds}
    # The roots hold setuid programs and the host's settings.
    install -d -m 700 "$cache/bases"
    if [[ ! -d $cache/bases/minimal ]]; then
        say "running debootstrap"
        remove "$cache/bases/draft"
        mirror=$(mirror_of Debian)
        [[ $mirror ]] || fail "apt knows no Debian mirror here; run apt-get update"
        unshare --mount --pid --fork debootstrap --variant=minbase $SUITE "$cache/bases/draft" \
            "$mirror" >"$cache/debootstrap.log" || fail "see $cache/debootstrap.log"
        remove "$cache"/bases/draft/var/{lib/apt/lists/*,cache/apt/archives/*.deb}
        # As in Debian's image. A root that is thrown away need not survive a crash.
        echo force-unsafe-io >"$cache/bases/draft/etc/dpkg/dpkg.cfg.d/unsafe-io"
        mv "$cache/bases/draft" "$cache/bases/minimal"
    fi
    if [[ ! -d $cache/bases/compiler ]]; then
        say "installing a C compiler"
        remove "$cache/roots"
        account=root new_root draft minimal
        install_packages ca-certificates gcc libc6-dev
        mkdir -p "$root$RUST" "$root$CARGO/registry"
        remove "$root/root" && install -d -m 700 "$root/root"
        mv "$root" "$cache/bases/compiler"
    fi
}

# mirror_of LABEL: where the host's apt finds that Debian archive.
mirror_of() {
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# new_root NAME BASE: makes a root for `account`, and describes it in `root`, `home`, `owner`,
# `workdir` and `variables`.
new_root() {
    root=$cache/roots/$1 workdir=/ home=/root owner=0:0
    install -d -m 700 "$cache/roots"
    cp -a "$cache/bases/$2" "$root"
    copy_system_settings
    if [[ $account == user ]]; then
        install_packages sudo
        online useradd --create-home --user-group --uid $USER_ID user
        printf '%s\n' 'user ALL=(ALL:ALL) NOPASSWD: ALL' \
            'Defaults env_keep += "*_proxy *_PROXY"' >"$root/etc/sudoers.d/user"
        home=/home/user owner=$USER_ID:$USER_ID
    fi
    copy_user_settings
    if [[ $2 == compiler ]]; then
        variables+=("CARGO_HOME=$CARGO")
        copy_if_present "${CARGO_HOME:-$HOME/.cargo}/config.toml" "$root$CARGO/config.toml"
        chown -R "$owner" "$root$CARGO" "$cache/registry"
    fi
}

copy_system_settings() {
    local file name mirror security
    for file in /etc/{resolv.conf,pip.conf,npmrc} /etc/apt/auth.conf{,.d/*} \
        /etc/ssl/certs/{ca-certificates.crt,java/cacerts} /usr/local/share/ca-certificates/*.crt; do
        copy_if_present "$file" "$root$file"
    done
    { cat /etc/hosts && echo "127.0.0.1 localhost $HOSTNAME"; } >"$root/etc/hosts"

    # The rest of apt's settings are hooks, which run programs that the root lacks.
    apt-config dump | sed -nE '/^Acquire::(https?::|Check-|Retries)/Ip' \
        >"$root/etc/apt/apt.conf.d/90host"
    mirror=$(mirror_of Debian) security=$(mirror_of Debian-Security)
    {
        echo "deb $mirror $SUITE main"
        echo "deb $mirror $SUITE-updates main"
        [[ -z $security ]] || echo "deb $security $SUITE-security main"
    } >"$root/etc/apt/sources.list"

    variables=()
    for name in $(compgen -e | grep -Ei "$SETTINGS"); do
        variables+=("$name=${!name}")
        [[ ${!name} != /* ]] || copy_if_present "${!name}" "$root${!name}"
    done
}

copy_user_settings() {
    local file
    for file in .npmrc .pip/pip.conf .config/pip/pip.conf .config/go/env .m2/settings.xml; do
        copy_if_present "$HOME/$file" "$root$home/$file"
    done
    chown -R "$owner" "$root$home"
}

copy_if_present() {
    [[ ! -f $1 ]] || install -D -m 644 "$1" "$2"
}

install_packages() {
    online run_as root apt-get update -qq
    online run_as root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qqy --no-install-recommends "$@" >/dev/null
    # A step that forgets `apt-get update` must fail, as it does in an image.
    remove "$root"/var/lib/apt/lists/*
}

# online COMMAND...: runs a function or a program inside `root`, with the host's network.
online() { isolate --mount enter "$@"; }

# The same with only a loopback of its own, so that a node's default ports are free, and a
# request can reach no other server.
offline() { isolate --net enter_with_loopback "$@"; }

# Whatever the command has started ends with it, since it has its own process IDs.
isolate() {
    unshare "$1" --mount --propagation private --ipc --pid --kill-child bash <(
        declare -p cache toolchain root workdir variables RUST CARGO
        declare -p account image_user entrypoint health_check 2>/dev/null || true
        declare -f
        echo 'set -euo pipefail; "$@"; exit'
    ) "${@:2}" 9>&-
}

enter_with_loopback() {
    ip link set lo up
    enter "$@"
}

enter() {
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
    mount --bind "$cache/debs" "$root/var/cache/apt/archives"
    if [[ -d $root$RUST ]]; then
        mount --bind -o ro "$toolchain" "$root$RUST"
        mount --bind "$cache/registry" "$root$CARGO/registry"
    fi
    # Under chroot, Chromium could not make its sandbox.
    cd "$root"
    pivot_root . .
    PATH=/usr/sbin:/usr/bin
    umount --lazy .
    cd "$workdir"
    "$@"
}

# run_as USER COMMAND...: runs a program with nothing in its environment but `variables` and what a
# login gives. It is called inside the root.
run_as() {
    local path=$RUST/bin:/usr/local/bin:/usr/bin:/bin folder=/
    case $1 in
        root) path+=:/usr/local/sbin:/usr/sbin:/sbin folder=/root ;;
        user) folder=/home/user ;;
    esac
    chroot --userspec="$1" --skip-chdir / \
        env -i PATH="$path" HOME="$folder" LANG=C.UTF-8 "${variables[@]}" "${@:2}"
}
