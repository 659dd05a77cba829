//! The copies that only a root module's counterpart needs. They are mirrored where they exist, and fail nothing.

use crate::acquire::{Acquirer, Task};
use crate::error::{Conflict, Error};
use crate::event::{Events, Finding};
use crate::report::Item;
use crate::sources::absent_repository;
use crate::warning::{Advice, Warning};

/// Whether the error only means that there is no such copy to be had, or no place for it.
pub(super) fn is_absence(error: &Error) -> bool {
    match error {
        Error::Missing(_) | Error::Refused(_) => true,
        Error::Conflict(conflict) => matches!(**conflict, Conflict::OtherAddress { .. }),
        _ => absent_repository(error, true).is_some(),
    }
}

/// For a source that is no origin. Any other fault is left to the version's own item.
pub(super) async fn is_in_source(acquirer: &Acquirer<'_>, task: &Task) -> bool {
    !acquirer.find(task, &task.platforms).await.is_err_and(|error| is_absence(&error))
}

/// Says in one line that copies which exist could not be mirrored.
pub(crate) fn warn_of_left_out(events: &Events, failures: &[Item]) {
    let finding = |item: &Item| {
        let error = item.error.as_ref().filter(|error| !is_absence(error))?;
        let text = format!("{} is left out, which only matters for switching programs: {error}", item.name());
        Some(Finding {
            cause: "left out".to_owned(),
            place: item.name(),
            message: Warning::new(text, Advice::OnlyOwnProgram),
        })
    };
    events.warn_of(failures.iter().filter_map(finding));
}
