//! The hints for what the mirror does not cover, because of the settings or of how a root module is written.

use estate::{Remedy, Unfollowed};
use mirror::error::{Gap, Objection, Refused};
use model::{Address, Forbidden};

use super::advice::upgrade_command;

pub(super) fn for_refused(error: &Refused, address: Option<&Address>) -> String {
    const EXEMPT: &str = "set `minimum_age = \"0d\"` in its `provider`, `module` or `tofu` block in the settings file";
    match error.objection() {
        Objection::Forbidden(Forbidden::NotAllowed { pattern, .. }) => {
            format!("if it is approved, add {} to `allow`", model::quote(pattern))
        }
        Objection::Forbidden(Forbidden::Denied { .. }) => {
            format!(
                "if a root module uses it, run `{}` and then `tofumirror publish`, after changing any constraint or `ref` that \
                 pins it; behind an air gap, add `--from` with the mirror once that has another version",
                upgrade_command(address)
            )
        }
        Objection::TooYoung { .. } => format!("wait until then, or to admit it now, {EXEMPT}"),
        Objection::Undated(_) => format!("to admit it without a date, {EXEMPT}"),
    }
}

pub(super) fn for_gap(error: &Gap) -> Option<String> {
    let hint = match error {
        Gap::Computed { remedy: Some(Remedy::SetInputVariable), .. } => {
            "give the variable the value that `init` gets, with `--var`, `--var-file` or `TF_VAR_NAME`"
        }
        Gap::Computed { remedy: None, .. } => {
            "make it depend only on constants, locals, variables and files in the checkout"
        }
        Gap::Call { reason: Unfollowed::TerraformStack, .. } => {
            "require its providers and call its modules in a `.tf` file of the set, and then `exclude` the stack's own files"
        }
        Gap::Call { reason: Unfollowed::Symbols, .. } => {
            "to mirror its source, call that in a `module` block of the set too"
        }
        Gap::Computed { remedy: Some(_), .. } => "set that variable as you do for Terragrunt",
        Gap::Call { reason: Unfollowed::Remote(_), .. } => {
            "if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy \
                 with `tofumirror release module`"
        }
        Gap::Call { reason: Unfollowed::UnknownOciSource, .. } => {
            "call the module by its registry address somewhere in the set, or pass a mirror that has it as `--from`"
        }
        Gap::Call { .. } => return None,
        Gap::Doubt(doubt) if doubt.cause.remedy == Some(Remedy::RemoveOneBlock) => {
            "remove one of the blocks, or give them the same label, so that the unit's own replaces the included one"
        }
        Gap::Doubt(doubt) if doubt.cause.remedy.is_some() => {
            "set that variable as you do for Terragrunt; until then, only the unit's locked providers are mirrored"
        }
        Gap::Doubt(_) => {
            "the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, \
                 make that value a constant or an environment variable"
        }
        Gap::LargeFiles(_) => {
            "through the mirror, `init` fails if Git LFS is installed, and otherwise gets the pointers; add the repository \
                 to `direct` in the settings file, or publish a checkout with `tofumirror release module`"
        }
        Gap::LongChain(_) => "if a root module needs what is behind it, point the link at its final target",
        Gap::FixedHost { host, is_default, .. } => {
            let variable = format!(", and set `TG_TF_DEFAULT_REGISTRY_HOST={host}`");
            return Some(format!("replace `tfr://{host}/` with `tfr:///`{}", if *is_default { "" } else { &variable }));
        }
    };
    Some(hint.to_owned())
}
