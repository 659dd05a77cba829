#!/bin/sh
# Stands in for git while `tofumirror exec` runs, so that the mirror serves modules but leaves the user's clones alone.
# The variables that start with TOFUMIRROR_ are defined at the top when this file is written.

without_mirror() {
  export "${TOFUMIRROR_INCLUDE:?}=/dev/null"
  exec "${TOFUMIRROR_GIT:?}" "$@"
}

# Passes on the options that come before the subcommand, such as `-C`.
is_own_clone() {
  ask="\"\$TOFUMIRROR_GIT\" $options rev-parse"
  case $(eval "$ask --show-toplevel") in '' | */.terragrunt-cache/* | */.terraform/*) return 1 ;; esac
  eval "$ask --verify HEAD" && ! eval "$ask --verify origin/tofumirror-default"
} >/dev/null 2>&1

# $options refers to the arguments by number, so none of their text is evaluated.
options='' verb='' count=0 is_value=''
for argument; do
  count=$((count + 1))
  case $is_value$argument in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env) is_value=-- ;;
    -*) is_value='' ;;
    *) verb=$argument && break ;;
  esac
  options="$options \"\${$count}\""
done

case $verb in
  # These print a URL, which must not be that of this run's port.
  remote) without_mirror "$@" ;;
  ls-remote) case " $* " in *' --get-url '*) without_mirror "$@" ;; esac ;;
  fetch | pull)
    if is_own_clone "$@"; then without_mirror "$@"; fi
    # When a unit's `ref` changes, Terragrunt fetches into an empty repository. git then rejects every commit that has
    # no history, unless it is given this option, for which there is no setting.
    if [ "$count" = 1 ]; then shift && set -- "$verb" --update-shallow "$@"; fi
    ;;
esac
exec "${TOFUMIRROR_GIT:?}" "$@"
