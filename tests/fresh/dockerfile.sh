# Follows the committed Dockerfile, with a root for each stage. What it does not know is an error.

# Leaves the last stage in `root`, with `image_user`, `entrypoint` and `health_check` set.
build_image() {
    local steps step instruction rest
    mapfile -t steps < <(committed Dockerfile | sed -e ':join' -e '/\\$/{N; s/\\\n//; b join}')
    for step in "${steps[@]}"; do
        say "$step"
        read -r instruction rest <<<"$step"
        case $instruction in
            FROM) begin_stage "$rest" ;;
            RUN) run_step "$rest" ;;
            COPY) copy_step "$rest" ;;
            ENV) set_variables "$rest" ;;
            WORKDIR) workdir=$(in_workdir "$rest") && mkdir -p "$root$workdir" ;;
            USER) image_user=$rest ;;
            HEALTHCHECK) health_check=${rest#*CMD } ;;
            ENTRYPOINT) mapfile -t entrypoint < <(grep -o '"[^"]*"' <<<"$rest" | tr -d '"') ;;
            EXPOSE | LABEL | VOLUME) ;;
            *) fail "cannot follow $instruction" ;;
        esac
    done
    [[ ${entrypoint-} && ${health_check-} ]] || fail "found no ENTRYPOINT or no HEALTHCHECK"
}

# committed FILE: its lines, without comments and empty ones.
committed() { git show "$commit:$1" | grep -Ev '^\s*(#|$)'; }

in_workdir() {
    if [[ $1 == /* ]]; then echo "$1"; else echo "${workdir%/}/$1"; fi
}

begin_stage() {
    local image name
    read -r image _ name <<<"$1"
    case $image in
        rust:*-slim-"$SUITE")
            say "$("$toolchain/bin/rustc" --version) stands in for $image"
            new_root "stage-$name" compiler
            ;;
        debian:"$SUITE"-slim) new_root "stage-$name" minimal ;;
        *) fail "has no root like $image" ;;
    esac
    image_user=root
}

# Docker gives a step the image's user, whoever has started the build.
run_step() {
    if [[ $account == user && $image_user == root ]]; then
        online run_as user sudo env PATH="$RUST/bin:/usr/local/bin:/usr/sbin:/usr/bin" \
            "${variables[@]}" sh -c "$1"
    else
        online run_as "$image_user" sh -c "$1"
    fi
}

copy_step() {
    local words target
    read -ra words <<<"$1"
    target=$root$(in_workdir "${words[-1]}")
    if [[ ${#words[@]} == 3 && ${words[0]} == --from=* ]]; then
        cp -r "$cache/roots/stage-${words[0]#--from=}${words[1]}" "$target"
    elif [[ ${#words[@]} == 2 && ${words[0]} == . ]]; then
        copy_context "$target"
        lend_builds "$target"
    else
        fail "cannot follow COPY $1"
    fi
}

# .dockerignore leaves out everything, and then names what to keep.
copy_context() {
    local rules rule kept=()
    mapfile -t rules < <(committed .dockerignore)
    [[ ${rules[0]} == '*' ]] || fail "cannot follow a .dockerignore that does not begin with *"
    for rule in "${rules[@]:1}"; do
        [[ $rule == '!'* ]] || fail "cannot follow $rule in .dockerignore"
        kept+=("${rule#!}")
    done
    mkdir -p "$1"
    git archive "$commit" "${kept[@]}" | tar -x --touch -C "$1"
}

set_variables() {
    local pairs
    [[ $1 != *[\"\'\$]* ]] || fail "cannot follow quotes or substitutions in ENV"
    read -ra pairs <<<"$1"
    variables+=("${pairs[@]}")
}
