//! A part of a root module that the mirror cannot cover, although the rest of it can be read.

use estate::terragrunt::Doubt;
use estate::{Remedy, Unfollowed};
use model::{Hostname, MAX_LINKS, Place};

use crate::text::listed_briefly;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Gap {
    #[error("{place}: {what} is not mirrored, because {reason}")]
    Call { place: Place, what: String, reason: Unfollowed },
    #[error("{place}: {what} is not mirrored, because its source or version cannot be computed: {reason}")]
    Computed { place: Place, what: String, reason: String, remedy: Option<Remedy> },
    #[error("{}: {} cannot be computed, because {}{}", .0.place, .0.subject, .0.cause.reason, origin_of(.0))]
    Doubt(Doubt),
    #[error("{place}: Terragrunt always downloads a `tfr://{host}/…` source from that host, so no mirror can serve it")]
    FixedHost { place: Place, host: Hostname, is_default: bool },
    #[error("Git LFS objects are not mirrored, and the commit has only pointers for {}", listed_briefly(.0))]
    LargeFiles(Vec<String>),
    #[error("the link {0:?} is not followed, because it starts a chain of over {MAX_LINKS} links")]
    LongChain(String),
}

impl Gap {
    /// A source that no mirror can serve is still mirrored.
    pub(crate) fn is_unmirrored(&self) -> bool {
        !matches!(self, Self::FixedHost { .. } | Self::LargeFiles(_) | Self::LongChain(_))
    }

    /// What is the same wherever it has the same remedy.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Call { reason, .. } => reason.to_string(),
            Self::Computed { reason, .. } => reason.clone(),
            Self::Doubt(doubt) => format!("{} {}", doubt.subject, doubt.cause.reason),
            Self::FixedHost { host, .. } => host.to_string(),
            Self::LargeFiles(_) | Self::LongChain(_) => self.to_string(),
        }
    }

    /// Where it is, in a few words.
    pub(crate) fn place(&self) -> String {
        match self {
            Self::Call { place, what, .. } | Self::Computed { place, what, .. } => {
                format!("{place} ({})", what.trim_start_matches("the "))
            }
            Self::Doubt(Doubt { place, .. }) | Self::FixedHost { place, .. } => place.to_string(),
            Self::LargeFiles(paths) => listed_briefly(paths),
            Self::LongChain(path) => path.clone(),
        }
    }
}

fn origin_of(doubt: &Doubt) -> String {
    if doubt.cause.place == doubt.place { String::new() } else { format!(" ({})", doubt.cause.place) }
}
