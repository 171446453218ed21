# redis-cli as a cluster client. programs.rs describes the protocol.
for ((turn = 0; ; turn++)); do
    tag=redis-cli-$((turn % TAGS))
    if reply=$(redis-cli -c -u "redis://$SEED" INCR $tag 2>&1) && [[ $reply =~ ^[0-9]+$ ]]; then
        echo "$tag returned $reply" || exit
    else
        echo "$tag failed ${reply//$'\n'/ }" || exit
    fi
    sleep "${PAUSE_MS}e-3"
done
