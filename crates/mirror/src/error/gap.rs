//! A part of a root module that the mirror cannot cover, although the rest of it can be read.

use estate::Unfollowed;
use estate::terragrunt::Doubt;
use model::{Hostname, Place};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Gap {
    #[error("{place}: {what} is not mirrored, because {reason}")]
    Call { place: Place, what: String, reason: Unfollowed },
    #[error("{}: {} cannot be computed, because {}{}", .0.place, .0.subject, .0.cause.reason, origin_of(.0))]
    Doubt(Doubt),
    #[error("{place}: Terragrunt always downloads a `tfr://{host}/…` source from that host, so no mirror can serve it")]
    FixedHost { place: Place, host: Hostname, is_default: bool },
}

impl Gap {
    /// What is the same wherever it has the same remedy.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Call { reason, .. } => reason.to_string(),
            Self::Doubt(doubt) => format!("{} {}", doubt.subject, doubt.cause.reason),
            Self::FixedHost { host, .. } => host.to_string(),
        }
    }

    /// Where it is, in a few words.
    pub(crate) fn place(&self) -> String {
        match self {
            Self::Call { place, what, .. } => format!("{place} ({})", what.trim_start_matches("the ")),
            Self::Doubt(Doubt { place, .. }) | Self::FixedHost { place, .. } => place.to_string(),
        }
    }

    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Call { reason: Unfollowed::Git, .. } => "pass `--modules=all` to mirror git modules too",
            Self::Call { reason: Unfollowed::Computed, .. } => {
                "write it as a constant, or as a local or a variable's default in the same module"
            }
            Self::Call { reason: Unfollowed::Remote(_), .. } => {
                "if consumers can reach its host, add that to `direct` in the settings file; otherwise publish a copy \
                 with `tofumirror release module`"
            }
            Self::Call { reason: Unfollowed::UnknownOciSource, .. } => {
                "call the module by its registry address somewhere in the set, or pass a mirror that has it as `--from`"
            }
            Self::Call { .. } => return None,
            Self::Doubt(doubt) if doubt.cause.is_unset_variable => {
                "set that variable as you do for Terragrunt; until then, only the unit's locked providers are mirrored"
            }
            Self::Doubt(_) => {
                "the unit's locked providers are still mirrored, and its lock file is never changed; to cover all of it, \
                 make that value a constant or an environment variable"
            }
            Self::FixedHost { host, is_default, .. } => {
                let variable = format!(", and set `TG_TF_DEFAULT_REGISTRY_HOST={host}`");
                return Some(format!(
                    "replace `tfr://{host}/` with `tfr:///`{}",
                    if *is_default { "" } else { &variable }
                ));
            }
        };
        Some(hint.to_owned())
    }
}

fn origin_of(doubt: &Doubt) -> String {
    if doubt.cause.place == doubt.place { String::new() } else { format!(" ({})", doubt.cause.place) }
}
