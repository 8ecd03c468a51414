# shellcheck shell=bash
# Part of ./run: Redis and etcd, the peers of the coordination benchmark.

PEER_PACKAGES=(libhiredis-dev redis-tools golang-go golang-etcd-server-dev)
PEER_SERVERS=(redis-server redis-tools etcd-server) # unpacked, since installing them would start services
PEERS=build-peers

bench_needs_coordination() {
    need_packages "${PEER_PACKAGES[@]}"
    mkdir -p $PEERS/usr/bin
    if [[ ! -f $PEERS/unpacked ]] && command -v dpkg-deb >/dev/null; then
        say "unpacking ${PEER_SERVERS[*]} into $PEERS"
        (cd $PEERS && quietly apt-get download "${PEER_SERVERS[@]}")
        find $PEERS -maxdepth 1 -name '*.deb' -exec dpkg-deb --extract {} $PEERS ';' -delete
        touch $PEERS/unpacked
    fi
    compile build -Dtests=true -Dpeers=true
    # Debian's Go libraries are laid out for builds without modules.
    GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$PWD/$PEERS/go-cache CGO_ENABLED=0 \
        go build -o $PEERS/usr/bin/etcd-load test/bench/load/etcd.go
    PATH=$PWD/$PEERS/usr/bin:$PATH
}
