# Passes compiled dependencies from one root to the next, where they hide no missing package.

# These build scripts run no program but rustc. Every other one is run again in each root.
SELF_CONTAINED='anyhow|cpufeatures|crossbeam-utils|generic-array|getrandom|httparse|icu_.*_data'
SELF_CONTAINED+='|libc|libm|num-traits|parking_lot_core|prettyplease|proc-macro2|pulldown-cmark'
SELF_CONTAINED+='|quote|rustix|rustversion|serde|serde_core|serde_json|thiserror|zmij'

# lend_builds TREE: moves the kept builds into the tree's target folder.
lend_builds() {
    local profile script
    mkdir -p "$1/target"
    for profile in "$cache"/builds/{debug,release}; do
        [[ -d $profile ]] || continue
        for script in "$profile"/build/*; do
            script=${script##*/}
            [[ ${script%-*} =~ ^($SELF_CONTAINED)$ ]] && continue
            remove "$profile"/{build,.fingerprint}/"$script"
        done
        remove "$profile"/{idgen,incremental}
        mv "$profile" "$1/target"
    done
    echo "$1/target" >"$cache/roots/lent"
}

# Takes back what was lent, with whatever has been compiled since.
keep_builds() {
    local profile
    [[ -f $cache/roots/lent ]] || return 0
    for profile in "$(<"$cache/roots/lent")"/{debug,release}; do
        [[ ! -d $profile ]] || mv "$profile" "$cache/builds"
    done
}
