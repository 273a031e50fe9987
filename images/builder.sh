# Adds a compiler and git to a base image. It runs as root in a container, which is then committed.
# MIRROR, EXTRA (more packages) and ROOTS (certificates to trust) may be set. None of them stays in the image.

with_apt() {
    set -- -qq -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Update::Error-Mode=any
    if [ -n "$ROOTS" ]; then
        set -- "$@" -o Acquire::https::CAInfo=/tmp/roots.pem
    fi
    if [ -n "$MIRROR" ] && grep -qx ID=debian /etc/os-release; then
        (. /etc/os-release && echo "deb $MIRROR $VERSION_CODENAME main") >/tmp/mirror.list
        set -- "$@" -o Dir::Etc::SourceList=/tmp/mirror.list -o Dir::Etc::SourceParts=/dev/null
    fi
    # A Python that came from the distribution has its headers in another package.
    if dpkg -s python3-minimal >/dev/null 2>&1; then
        EXTRA="$EXTRA python3-dev"
    fi
    export DEBIAN_FRONTEND=noninteractive
    apt-get "$@" update &&
        apt-get "$@" -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io install \
            gcc g++ libc6-dev make git patch pkg-config $EXTRA &&
        apt-get clean && rm -rf /var/lib/apt/lists/* /var/log/apt/*
}

add_tools() {
    if [ -n "$ROOTS" ]; then
        printf '%s\n' "$ROOTS" >/tmp/roots.pem
        export SSL_CERT_FILE=/tmp/roots.pem
    fi
    if command -v apt-get >/dev/null; then
        with_apt
    elif command -v apk >/dev/null; then
        apk add --no-cache build-base linux-headers git pkgconf $EXTRA
    elif installer=$(command -v dnf || command -v microdnf || command -v yum); then
        "$installer" install -y gcc gcc-c++ make git-core patch pkgconfig $EXTRA && "$installer" clean all
    else
        echo "repro: unknown system"
        return 1
    fi
}

add_tools && rm -f /tmp/roots.pem /tmp/mirror.list
