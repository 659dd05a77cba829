//! The hints for a wrong command line or unusable input.

use mirror::error::{ReleaseFault, Usage};

pub(super) fn for_usage(error: &Usage) -> Option<String> {
    let hint = match error {
        Usage::NotUtf8(_) | Usage::Utf16(_) => "save the file as UTF-8",
        Usage::TwoSettingsFiles { .. } => {
            "each is a project with a policy of its own, so run the command once for each; if one is inside the other, add it to that one's `exclude`"
        }
        Usage::Estate(estate::Error::SettingsAsSet(_)) => "pass the folder that contains it as the set",
        Usage::Login(logins::Error::IncompleteLogin { .. }) => "set both or neither",
        Usage::SharedRepository { first, second, .. } if first.hostname() == second.hostname() => {
            "use a template that gives each its own repository, such as `'HOST/PREFIX/${namespace}/${type}'`"
        }
        Usage::SharedRepository { .. } => {
            "put `${hostname}` in the template, as in `'HOST/PREFIX/${hostname}/${namespace}/${type}'`"
        }
        Usage::ReadOnlyBundle | Usage::BundleAsDestination(_) | Usage::EmptyBundle(_) => {
            "write a bundle with `tofumirror export --output FILE`"
        }
        Usage::NetworkMirrorAsDestination(_) => "for an OCI registry, leave out `https://`",
        Usage::CacheAsDestination(_) => "pass another folder; to make the cache smaller, run `tofumirror trim`",
        Usage::FolderAsBundle(_) => "to publish from a folder, use `tofumirror publish --from FOLDER`",
        Usage::EmptySet => "pass a file or folder with a `required_providers` block, or a lock file",
        Usage::NoRootModules => "pass a folder with `.tf` files or a lock file",
        Usage::Estate(estate::Error::NoModuleFolder { .. } | estate::Error::NoSourceFolder { .. }) => {
            "correct the source, or skip the root module with `exclude` in the settings file"
        }
        Usage::OutputInTheWay { .. } | Usage::OutputIsInput(_) => "pass another path to `--output`",
        Usage::Release { fault: ReleaseFault::TwoVersions(..), .. } => "release one version at a time",
        Usage::Release { fault: ReleaseFault::NoChecksumList { expected }, .. } => {
            return Some(format!("if there is none, create it in that folder with `sha256sum *.zip > {expected}`"));
        }
        Usage::NetworkMirrorWithoutList => "leave out `--all`, and pass a set that names the providers",
        Usage::NotPrunable => "export a new bundle, or export a filesystem mirror to a new folder",
        Usage::Estate(estate::Error::NotCopied { .. }) => {
            "in the unit's source, put `//` after the folder that has both modules, and keep them out of `exclude_from_copy`"
        }
        Usage::NotAListing { .. } => "pass an earlier bundle, or the output of `list --json`",
        Usage::ExcludePattern { place: None, .. } => "correct the value of `--exclude`",
        Usage::NoBans => {
            "to ban a version, add a block such as `provider \"acme/widget\" { deny = [\"2.0.0\"] }` to the project's `tofumirror.hcl`"
        }
        Usage::AmbiguousStore(path) => {
            return Some(format!(
                "for a registry, write its full hostname, as in `registry.example.com/mirrors`; for a new folder, write `./{}`",
                path.display()
            ));
        }
        Usage::ProjectExists(_) => "to change the mirror, edit `to` in that file",
        Usage::IgnoredPolicy(_) | Usage::IgnoredLock(_) => {
            "run the command in that folder, or skip the folder with `--exclude`"
        }
        Usage::UnusedPin { .. } => "correct the block's label, or remove the block if the provider is no longer used",
        Usage::NothingToKeep => {
            "pass every folder whose root modules use this mirror, or run `tofumirror init STORE` above them"
        }
        Usage::EmptyPruneInput(_) => "check out its files, or leave it out of the command",
        Usage::UnknownNeeds { .. } => "add the lock file that `tofu init` writes for it",
        Usage::BrokenLink(_) => {
            "check out what it points to, remove it, or skip it with `exclude` in the settings file"
        }
        Usage::UnknownName { meant, .. } if !meant.is_empty() => {
            let names: Vec<_> = meant.iter().map(|address| format!("`{}`", address.location())).collect();
            return Some(format!("did you mean {}?", names.join(" or ")));
        }
        Usage::UnknownName { .. } => {
            "write it as in `source`, and run the command in a folder above the root modules that need it"
        }
        Usage::ModuleWithoutProject(_) => "run `tofumirror init STORE` at the top of your repository",
        Usage::UnusedKey(_) => {
            "check the fingerprint; to accept it all the same, name its provider: `tofumirror upgrade NAME --accept-key`"
        }
        Usage::NoGpg(_) => "install GnuPG, and make sure that `gpg` is on `PATH`",
        Usage::NoSecretKey { .. } => "`gpg --list-secret-keys` shows the keys that you can sign with",
        Usage::NotServable => {
            "convert this mirror to a layout with `tofumirror publish --from MIRROR --to ./DIR`, and use that"
        }
        _ => return None,
    };
    Some(hint.to_owned())
}
