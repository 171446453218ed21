# What shows that a node works. These run inside a root, on a network of their own.

check_cargo_run() {
    run_as "$account" cargo run --release &
    connect_to $!
    expect 'INCR order' :1
}

check_image() {
    if run_as "$image_user" sh -c "$health_check" 2>/dev/null; then
        fail "the health check passes with no node running"
    fi
    run_as "$image_user" "${entrypoint[@]}" init
    run_as "$image_user" IDGEN_PASSWORD=secret "${entrypoint[@]}" &
    connect_to $!
    expect 'AUTH secret' +OK
    expect 'INCR order' :1
    run_as "$image_user" sh -c "$health_check" || fail "the health check fails"
    say "the health check passes"
}

# connect_to PID: waits until that process listens on the default port, and opens descriptor 3.
connect_to() {
    until { exec 3<>/dev/tcp/127.0.0.1/6379; } 2>/dev/null; do
        kill -0 "$1" 2>/dev/null || fail "the node ended before it listened"
        sleep 1
    done
}

# expect COMMAND REPLY
expect() {
    local reply
    printf '%s\r\n' "$1" >&3
    read -r -t 30 reply <&3 || fail "$1 got no answer"
    [[ $reply == "$2"$'\r' ]] || fail "$1 answered $reply"
    say "$1 answered $2"
}
