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

# Runs git with the arguments after the first. The mirror offers it only the default branch and the ref $1.
wanting() {
  case $1 in
    :submodules) ;;
    '' | [+-]* | *[*:^~]* | *[![:graph:]]*) shift && exec "$TOFUMIRROR_GIT" "$@" ;;
  esac
  header="http.${TOFUMIRROR_BASE:?}.extraHeader=Tofumirror-Ref: $1"
  shift
  exec "$TOFUMIRROR_GIT" -c "$header" "$@"
}

has() { "$TOFUMIRROR_GIT" rev-parse --quiet --verify "$1^{commit}" >/dev/null 2>&1; }

# Whether $1 could be a ref that this clone of the mirror was not offered.
is_deferred() { has origin/tofumirror-default && "$TOFUMIRROR_GIT" check-ref-format "refs/tags/$1"; }

fetch_deferred() {
  if has "$1" || has "origin/$1"; then return; fi
  # A shallow clone fetches only the branch that it started with.
  "$TOFUMIRROR_GIT" remote set-branches origin '*'
  (wanting "$1" fetch --quiet --tags --update-shallow --no-recurse-submodules origin)
}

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

# A provisioner's git, and that of a hook of Terragrunt's, is not after a module.
is_own=''
case ${TOFUMIRROR_INCLUDED:-} in */gitconfig-none) is_own=yes ;; esac
case ${TG_CTX_HOOK_NAME:-} in '' | "${TOFUMIRROR_HOOK:-}") ;; *) is_own=yes ;; esac
# Those variables say nothing of a program that was started by its path. An `init` with a number has passed a wrapper.
case $is_own:$verb:${TOFUMIRROR_INCLUDED##*/} in
  :*:gitconfig-[0-9]*) ;;
  yes:* | :clone:* | :fetch:* | :pull:* | :ls-remote:* | :submodule:*)
    case $("${TOFUMIRROR_CALLER:?}" "${TOFUMIRROR_PROCESS:?}" 2>/dev/null) in
      installs) is_own='' && export "$TOFUMIRROR_INCLUDE=${TOFUMIRROR_INCLUDED%-none}" ;;
      provisions) is_own=yes ;;
    esac
    ;;
esac
if [ "$is_own" ]; then without_mirror "$@"; fi

last='' before_last=''
for argument; do before_last=$last last=$argument; done

# A module is cloned before its ref is named. These are the commands with which OpenTofu, Terraform and Terragrunt do so.
case $#:$* in
  '4:clone -- '* | '6:clone --depth '*' -- '*) wanting HEAD "$@" ;;
  '8:clone --depth '*' --branch '*) wanting "$5" "$@" ;;
  '3:clone '[!-]* | '5:clone --depth '*)
    case $last in *.terragrunt-cache/* | */getter*/temp) wanting HEAD "$@" ;; esac
    ;;
  # Terragrunt does this for a source without a ref, in the folder that a failed download has left.
  '2:checkout ') if has origin/tofumirror-default; then exit 0; fi ;;
  # Without `--`, git would take a missing ref for a path, and succeed.
  '2:checkout '[!-]*) if is_deferred "$2"; then fetch_deferred "$2" || exit; set -- "$@" --; fi ;;
  '5:rev-parse --verify --quiet --end-of-options '*'^{commit}')
    if is_deferred "${5%^*}"; then fetch_deferred "${5%^*}" || exit; fi
    ;;
  *':submodule update --init --recursive'*)
    case $("$TOFUMIRROR_GIT" ls-remote --get-url 2>/dev/null) in
      "$TOFUMIRROR_BASE"*) is_own_clone "$@" || wanting :submodules "$@" ;;
    esac
    ;;
esac

case $verb in
  # These print a URL, which must not be that of this run's port.
  remote) without_mirror "$@" ;;
  ls-remote) case " $* " in *' --get-url '*) without_mirror "$@" ;; esac ;;
  fetch | pull)
    if is_own_clone "$@"; then without_mirror "$@"; fi
    # When a unit's `ref` changes, Terragrunt fetches into an empty repository. git then rejects every commit that has
    # no history, unless it is given this option, for which there is no setting.
    if [ "$*" = 'fetch --tags' ] && ! has HEAD; then wanting HEAD "$@" --update-shallow; fi
    if [ "$count" = 1 ]; then shift && set -- "$verb" --update-shallow "$@"; fi
    ;;
  *) exec "${TOFUMIRROR_GIT:?}" "$@" ;;
esac
# What is left may end with a repository and one ref.
case $before_last in
  *://* | *@*:*) wanting "$last" "$@" ;;
  --) case " $* " in *' origin '*"-- $last ") wanting "${last:-HEAD}" "$@" ;; esac ;;
esac
exec "${TOFUMIRROR_GIT:?}" "$@"
