//! The hints for something that is needed and does not exist.

use mirror::error::{Missing, Remedy};
use model::Address;

/// `lock` is the command that writes lock files, and `address` is that of the item.
pub(super) fn for_missing(error: &Missing, lock: &str, address: Option<&Address>) -> Option<String> {
    let hint = match error {
        Missing::WithRemedy { cause, remedy } => {
            return for_missing(cause, lock, address).or_else(|| Some(for_remedy(remedy, lock)));
        }
        Missing::Version { skipped, .. }
        | Missing::MatchingVersion { skipped, .. }
        | Missing::InNetworkMirror { skipped, .. } => {
            let meant = skipped.meant()?;
            return Some(format!(
                "tofu does not accept the leading letter either; the source must list the version as `{meant}`"
            ));
        }
        Missing::Address { .. } => "check the `source` argument",
        Missing::ModulesInProviderMirror => {
            "pass a registry, a layout or a bundle as `--from`, or pass `--modules=false`"
        }
        Missing::TofuInProviderMirror => "pass a registry, a layout or a bundle as `--from`",
        Missing::OtherRegistry(_) => super::integrity::OTHER_ADDRESS,
        Missing::DirectSpelling => {
            "write it in `direct` with the same letter case as in the source, and keep credentials out of that URL"
        }
        Missing::Git(git::Error::NoSuchRef { .. }) if matches!(address, Some(Address::Module(_))) => {
            "ask the module's publisher to fix the release"
        }
        Missing::Git(git::Error::NoSuchRef { .. }) => "correct the `ref` in the module's source",
        Missing::Git(git::Error::NoProgram(_)) => "install git, and make sure that it is on `PATH`",
        Missing::PlatformsAtSource { .. } => "set `platforms` for this provider in `tofumirror.hcl`",
        Missing::PlatformsInSourceStore { wanted, .. } => {
            return Some(format!(
                "publish {} to the source store first",
                wanted.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
            ));
        }
        Missing::Packages { .. } | Missing::AnyPackage(_) => {
            "run `tofumirror publish` again to restore it, or import the bundle that has it"
        }
        Missing::InDelta(_) => {
            "import the earlier bundle first, or export again with `--since` and the destination's `list --json`"
        }
        Missing::InSourceStore(_) => "publish to the source store again to repair it",
        Missing::BeforePrune { .. } => "run `tofumirror publish` before you prune",
        Missing::AnyZhHash { .. } | Missing::AnyH1Hash { .. } | Missing::Hashes { .. } => {
            return Some(format!("run `{lock}` on this root module"));
        }
        Missing::NotLocked(_) => {
            return Some(format!(
                "run `{lock}`, with `--upstream` if the mirror does not have it yet, and commit that file"
            ));
        }
        Missing::OutdatedLock => return Some(format!("run `{lock}` without `--check`")),
        Missing::UnusedBlock => return Some(format!("run `{lock}` at the top of the project")),
        Missing::RewrittenBranch(_) => {
            return Some(format!("if the branch was force-pushed, run `{}`", super::advice::upgrade_command(address)));
        }
        Missing::PlatformsInSet(_) => "add the platform to `platforms` in the set's `tofumirror.hcl`",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn for_remedy(error: &Remedy, lock: &str) -> String {
    const OTHER_SET: &str = "if the mirror is published from a separate set, add to that";
    // If `lock` has to be told the program, so has `publish`.
    let mirror_it = format!("run `{}` on this root module", lock.replacen("lock", "publish", 1));
    match error {
        Remedy::Mirror(address @ Address::Provider(source), version) => {
            // The name includes the version, so that it differs from the entry that the set already has.
            let text = version.to_string().to_lowercase();
            let parts: Vec<_> =
                text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
            let suffix = if parts.is_empty() { String::new() } else { format!("-v{}", parts.join("-")) };
            let name = format!("{}{suffix}", source.type_name());
            let version = if version.is_empty() { String::new() } else { format!(", version = \"{version}\"") };
            // In a root module of tofu's, it would claim the repository of tofu's copies.

            let folder =
                if address.is_terraforms() { ", in a folder that has a `.terraform-version` file" } else { "" };
            format!("{mirror_it}; {OTHER_SET}{folder}: {name} = {{ source = \"{source}\"{version} }}")
        }
        Remedy::AddModule { source, version } => {
            let version = if version.is_empty() { String::new() } else { format!(" and `version = \"{version}\"`") };
            format!("add to the set a `module` block with `source = \"{source}\"`{version}")
        }
        Remedy::Mirror(Address::Tofu, _) => {
            "add the version to `versions` in the `tofu` block of `tofumirror.hcl`, and run `tofumirror publish`"
                .to_owned()
        }
        Remedy::AddPlatform => {
            "add that platform to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`".to_owned()
        }
        Remedy::Mirror(Address::Module(_), _) => mirror_it,
        Remedy::Mirror(Address::Git(_), _) => {
            format!(
                "{mirror_it}; if consumers reach the repository themselves, add it to `direct` in the settings file"
            )
        }
        Remedy::PublishAgain => "add it to the mirror with `tofumirror publish` or `tofumirror export`".to_owned(),
    }
}
