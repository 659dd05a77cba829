//! The `minimum_age` setting.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::syntax::{Constant, Entry};
use crate::{InputError, Place};

const MAX_AGE: Duration = Duration::from_hours(100 * 365 * 24);

/// How long after its release a version may enter the mirror.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MinimumAge {
    duration: Duration,
    text: String,
    place: Place,
}

impl MinimumAge {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Self, InputError> {
        let text = entry.value.constant().and_then(Constant::into_text).unwrap_or_default().trim().to_lowercase();
        if text.split(|character: char| !character.is_alphabetic()).any(|unit| unit == "m") {
            return Err(entry.error("in `minimum_age`, `m` could mean minutes or months; write `min` or `months`"));
        }
        let duration = humantime::parse_duration(&text).ok().filter(|duration| *duration <= MAX_AGE);
        let expected = r#"a number with a unit, such as `"7d"`, `"48h"` or `"2 weeks"`, and under 100 years"#;
        Ok(Self { duration: duration.ok_or_else(|| entry.must_be(expected))?, text, place: entry.place() })
    }

    pub(super) fn duration(&self) -> Duration {
        self.duration
    }

    pub(super) fn is_zero(&self) -> bool {
        self.duration.is_zero()
    }

    /// The first moment at which a release is old enough.
    pub fn admits_at(&self, released_at: SystemTime) -> SystemTime {
        released_at + self.duration
    }
}

impl fmt::Display for MinimumAge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`minimum_age = \"{}\"` at {}", self.text, self.place)
    }
}
