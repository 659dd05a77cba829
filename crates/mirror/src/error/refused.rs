//! Something that the settings `allow`, `deny` or `minimum_age` keep out of the mirror.

use std::time::SystemTime;

use model::{Forbidden, MinimumAge, Place, Version};

use crate::text::moment;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refused {
    #[error("it {0}")]
    This(Objection),
    #[error("{} ({place}) is refused: {version} {objection}", every_match(.constraints))]
    Range { constraints: String, place: Place, version: Version, objection: Objection },
}

/// Its text completes a sentence about a version.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Objection {
    #[error("is {0}")]
    Forbidden(Forbidden),
    #[error("was released on {}, so {rule} admits it on {}", moment(*.released_at), moment(.rule.admits_at(*.released_at)))]
    TooYoung { rule: MinimumAge, released_at: SystemTime },
    #[error("has no release date, because its origin sends no `Last-Modified` header, so it cannot satisfy {0}")]
    Undated(MinimumAge),
}

impl Refused {
    pub fn objection(&self) -> &Objection {
        let (Self::This(objection) | Self::Range { objection, .. }) = self;
        objection
    }

    pub(crate) fn is_ban(&self) -> bool {
        matches!(self.objection(), Objection::Forbidden(Forbidden::Denied { .. }))
    }
}

fn every_match(constraints: &str) -> String {
    if constraints.is_empty() {
        "every stable version".to_owned()
    } else {
        format!("every version that matches `{constraints}`")
    }
}
