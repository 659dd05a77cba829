//! `trim`: deletes packages that `exec` has cached.

use oci::{Access, Durability, Layout};

use crate::cache::open_layout;
use crate::context::Context;
use crate::error::Error;
use crate::report::Report;

/// Keeps the most recently used packages, up to `max_size` bytes, and all that has a tag.
pub async fn trim(context: &Context, max_size: u64) -> Result<Report, Error> {
    let (config, mut report) = (&context.config, Report { freed: Some(oci::Freed::default()), ..Report::default() });
    if Layout::exists(&config.layout) {
        let layout = open_layout(&config.layout, config.mode.access(Access::Push), Durability::Cache)?;
        let (excess, subject) = (layout.excess(max_size)?, config.layout.display().to_string());
        let actions = Some("delete the least recently used packages").filter(|_| excess.blobs > 0);
        let trimmed =
            config.mode.perform(&context.events, &subject, actions.as_slice(), async { layout.trim(max_size) });
        report.freed = Some(trimmed.await.transpose()?.unwrap_or(excess));
    }
    Ok(report)
}
