//! The hints for a server or a package that cannot be used.

use mirror::error::Unusable;
use model::{Address, Hostname};

use super::advice::{for_other_lock, upgrade_command};

pub(super) fn for_unusable(error: &Unusable, lock: &str, address: Option<&Address>) -> Option<String> {
    let hint = match error {
        Unusable::NoService { configured: true, .. } => "add the service to the `host` block in the CLI configuration",
        Unusable::NoService { .. } => "check the hostname in the `source` argument",
        Unusable::Unauthorized { host, had_token, .. } => return Some(token_hint(host, *had_token)),
        Unusable::Blocked { is_replaced: true, .. } => {
            "the server that its `host` block names is blocking this machine, has an outage, or is private and needs \
                 a login"
        }
        Unusable::Blocked { .. } => {
            "a proxy, a firewall or the registry's CDN is blocking this machine, or the registry has an outage; \
                 try again later or from another network"
        }
        Unusable::FailedDependency(_) | Unusable::UnmirroredDependency(_) => {
            "a module that is held back is added by the first run in which what it needs succeeds"
        }
        Unusable::NoPlatformList => "list the platforms with `--platform`",
        Unusable::ModuleLocation(_) => "if you trust the module, publish a copy with `tofumirror release module`",
        Unusable::NoCatalog { .. } => {
            "many registries have no catalog (`/v2/_catalog`), or show it only to an administrator; use such a login, \
                 or leave out `--all` and pass a set that names the providers and modules"
        }
        Unusable::DeniedVersionRemains => {
            "delete the other tag with the registry's own tools, or stop the job that publishes it, then prune again"
        }
        Unusable::ContendedTag { .. } => "run one publishing job at a time",
        Unusable::LockedOutsideConstraints { .. } => {
            return Some(format!(
                "run `{lock} --upgrade` on this root module, or to move only this provider, `{}`",
                upgrade_command(address)
            ));
        }
        Unusable::StateInOutdatedCopy { copy, .. } => {
            return Some(format!(
                "keep that state or workspace outside the copy, for example with a backend's `path` or `TF_WORKSPACE`, and \
                 then delete `{}`",
                copy.display()
            ));
        }
        Unusable::MovedModule { .. } => "run `init` again, which installs what is locked now",
        Unusable::OtherProgramsLock(program) => return Some(for_other_lock(*program, lock)),
        Unusable::DepthWithoutName { .. } => "remove `depth` from the source",
        Unusable::TagNamedAsDefaultBranch { .. } => {
            "write `origin/NAME` for the branch, or `refs/tags/NAME` for the tag"
        }
        Unusable::DepthWithTwoRefs { .. } => {
            "remove `depth` from the source; the `ref` then means the tag, and `origin/NAME` means the branch"
        }
        Unusable::Git(git::Error::UndeclaredSubmodule(_)) => {
            "`init` fails for this commit at its git host too; use one that declares the submodule, or does not have it"
        }
        Unusable::Git(git::Error::Failed { .. }) => {
            "check that `git ls-remote` can read this repository here; if consumers reach it themselves, add it to \
                 `direct` in the settings file"
        }
        Unusable::NoRecordedHashes { .. } => "leave out `--trust-mirror`",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn token_hint(host: &Hostname, had_token: bool) -> String {
    let variable = format!("TF_TOKEN_{}", host.ascii().replace('-', "__").replace('.', "_"));
    // A variable's name cannot contain a port.
    let variable = if variable.contains(':') { String::new() } else { format!("`{variable}` or ") };
    let verb = if had_token { "check" } else { "set" };
    format!("{verb} {variable}a `credentials \"{host}\"` block in the CLI configuration")
}
